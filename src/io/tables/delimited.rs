//! Records from delimited text: decoding, line ends, and the choice of separator.

use std::io::{self, Cursor, Read};

use csv::{ByteRecord, ReaderBuilder};

use super::records::Records;
use crate::data::{TableOptions, separator_byte};
use crate::error::Result;
use crate::io::text::decoded;

/// The text from which the separator is chosen.
const SAMPLE_BYTES: u64 = 1 << 18;
const SAMPLE_RECORDS: usize = 60;
/// The longest record, in bytes.
const MOST_RECORD_BYTES: usize = 64 << 20;

/// Turns CR and CRLF into LF, so that lines are counted alike, and ends a record that never ends.
struct Lines<R> {
    inner: R,
    after_return: bool,
    bytes_in_record: usize,
}

impl<R: Read> Read for Lines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.inner.read(buffer)?;
        self.bytes_in_record += read;
        if self.bytes_in_record > MOST_RECORD_BYTES {
            let limit = MOST_RECORD_BYTES >> 20;
            let cause = format!("a row is longer than the limit of {limit} MB; look for a quote that is never closed");
            return Err(io::Error::other(cause));
        } else if !self.after_return && memchr::memchr(b'\r', &buffer[..read]).is_none() {
            return Ok(read);
        }
        let (mut kept, mut next) = (0, usize::from(self.after_return && buffer[..read].starts_with(b"\n")));
        self.after_return = buffer[..read].ends_with(b"\r");
        while next < read {
            let end = memchr::memchr(b'\r', &buffer[next..read]).map_or(read, |place| next + place + 1);
            buffer.copy_within(next..end, kept);
            kept += end - next;
            let is_return = buffer[kept - 1] == b'\r';
            next = end + usize::from(is_return && buffer[end..read].starts_with(b"\n"));
            buffer[kept - 1] = if is_return { b'\n' } else { buffer[kept - 1] };
        }
        if kept == 0 && read > 0 { self.read(buffer) } else { Ok(kept) }
    }
}

/// Whether quotes within cells are written `\"`, as by R's `write.table`, and not doubled.
fn has_escapes(sample: &[u8], separator: u8) -> bool {
    let is_edge = |byte: u8| byte == separator || byte == b'\n';
    let is_escape = |bytes: &[u8]| matches!(*bytes, [b'\\', b'"', next, then] if if next == b'"' { is_edge(then) } else { !is_edge(next) });
    memchr::memchr_iter(b'\\', sample).any(|place| sample.get(place..place + 4).is_some_and(is_escape))
}

fn builder(separator: u8, quote: u8, sample: &[u8]) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder
        .escape(has_escapes(sample, separator).then_some(b'\\'))
        .delimiter(separator)
        .quote(quote)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16);
    builder
}

/// The commonest number of fields in the sample's records, and the share of the records that have it.
fn regularity(sample: &[u8], separator: u8, quote: u8) -> (usize, f64) {
    let records: Vec<ByteRecord> =
        builder(separator, quote, sample).from_reader(sample).byte_records().take(SAMPLE_RECORDS).flatten().collect();
    let count = |width: usize| records.iter().filter(|record| record.len() == width).count();
    // Titles come first and may outnumber the rows of a short table, so a split counts for more.
    let support = |width: usize| count(width) * if width > 1 { 3 } else { 1 };
    let width = records.iter().map(ByteRecord::len).max_by_key(|&width| (support(width), width)).unwrap_or(1);
    (width, count(width) as f64 / records.len().max(1) as f64)
}

/// The separator that splits the records most evenly, and the quote character.
fn dialect(sample: &[u8], given: Option<u8>) -> (u8, u8) {
    let single_quotes = memchr::memchr_iter(b'\'', sample).count();
    let quote = |separator: u8| {
        let is_edge = |byte: u8| byte == separator || byte == b'\n';
        let opening = sample.windows(2).filter(|pair| is_edge(pair[0]) && pair[1] == b'\'').count();
        let closing = sample.windows(2).filter(|pair| pair[0] == b'\'' && is_edge(pair[1])).count();
        if 3 * opening.min(closing) > single_quotes && !sample.contains(&b'"') { b'\'' } else { b'"' }
    };
    let (first_line, body) = sample.split_at(memchr::memchr(b'\n', sample).map_or(0, |end| end + 1));
    let body_is =
        |marks: &[u8]| body.iter().all(|byte| byte.is_ascii_digit() || *byte == b'\n' || marks.contains(byte));
    // One name over numbers with one comma is a column with decimal commas.
    let has_one_name = !first_line.contains(&b',') && first_line.iter().any(u8::is_ascii_alphabetic);
    let has_decimal_commas = has_one_name && body_is(b",-") && !body.starts_with(b"1,");
    let score = |separator: u8| match regularity(sample, separator, quote(separator)) {
        (1, _) => 0.0,
        // Labels often hold spaces, so these separate only quoted cells or numbers, and only if nothing else does.
        (_, share) if separator == b' ' && share > 0.9 && (sample.starts_with(b"\"") || body_is(b" .-NA")) => 0.01,
        _ if separator == b' ' => 0.0,
        (2, _) if separator == b',' && has_decimal_commas => 0.0,
        (_, share) => share,
    };
    // Of equals the last wins: a comma may be a decimal mark, and a bar part of a label.
    let scores = [b' ', b'|', b',', b';', b'\t'].map(|separator| (separator, score(separator)));
    let best = scores.into_iter().filter(|&(_, score)| score > 0.0).max_by(|(_, a), (_, b)| a.total_cmp(b));
    let fallback = if body_is(b",-") { b';' } else { b',' };
    let separator = given.or(best.map(|(separator, _)| separator)).unwrap_or(fallback);
    (separator, quote(separator))
}

type Text = io::Chain<Cursor<Vec<u8>>, Lines<io::Chain<Box<dyn Read>, &'static [u8]>>>;

pub(super) struct Delimited {
    reader: csv::Reader<Text>,
    separator: u8,
    /// Lines before the reader's first.
    skipped: u64,
}

impl Delimited {
    pub fn new(bytes: Box<dyn Read>, options: &TableOptions) -> Result<Self> {
        let inner = decoded(bytes, options.encoding())?.chain(&b"\n"[..]);
        let mut lines = Lines { inner, after_return: false, bytes_in_record: 0 };
        let mut sample = Vec::new();
        (&mut lines).take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(|error| fault!(Input, "{error}"))?;
        if sample.contains(&0) {
            return Err(fault!(Input, "it holds NUL bytes, so it is not UTF-8 text")
                .remedy("encoding", "utf-16le if that is right, or save it as CSV"));
        }
        let first_line = sample.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let unquoted = first_line.strip_prefix(b"\"").unwrap_or(first_line);
        let declared = unquoted.get(4).copied().filter(|_| unquoted[..4].eq_ignore_ascii_case(b"sep="));
        if declared.is_some() {
            sample.drain(..(first_line.len() + 1).min(sample.len()));
        }
        let whole_lines = memchr::memrchr(b'\n', &sample).map_or(sample.len(), |last| last + 1);
        let byte_of = |text: &Option<String>| text.as_deref().map(separator_byte).transpose();
        let (given, usual) = (byte_of(&options.separator), byte_of(&options.usual.dialect.separator));
        // New rows may come from another tool, so the usual separator holds only if it splits them evenly.
        let usual = usual?.filter(|&usual| matches!(regularity(&sample[..whole_lines], usual, b'"'), (2.., 0.9..)));
        let (separator, quote) = dialect(&sample[..whole_lines], given?.or(declared).or(usual));
        let reader = builder(separator, quote, &sample).from_reader(Cursor::new(sample).chain(lines));
        Ok(Self { reader, separator, skipped: declared.is_some().into() })
    }
}

impl Records for Delimited {
    fn next(&mut self, record: &mut ByteRecord) -> Result<Option<u64>> {
        let first = self.reader.position().line() + self.skipped;
        self.reader.get_mut().get_mut().1.bytes_in_record = 0;
        let unreadable = |error| fault!(Input, "{error}").at(format!("line {first}"));
        if !self.reader.read_byte_record(record).map_err(unreadable)? {
            return Ok(None);
        }
        let after = self.reader.position().line() + self.skipped;
        if after == first + 1 && !self.reader.is_done() {
            return Ok(Some(first));
        }
        let breaks = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
        let line = after.saturating_sub(breaks + 1).max(first);
        // A quote that is never closed swallows the rows after it, or the end of the file.
        let is_row = |text: &[u8]| memchr::memchr_iter(self.separator, text).count() + 1 == record.len().max(3);
        let holds_rows = |cell: &[u8]| {
            let lines = Vec::from_iter(cell.split(|&byte| byte == b'\n'));
            lines.len() > 3
                && 2 * lines[1..lines.len() - 1].iter().filter(|line| is_row(line)).count() > lines.len() - 2
        };
        let swallows_rows = breaks > 2 && record.len() > 1 && record.iter().any(holds_rows);
        if swallows_rows || breaks > 0 && (self.reader.is_done() || after - first == breaks) {
            let error = fault!(Input, "a quote opens and is not closed where its cell ends; close or remove it");
            return Err(error.at(format!("line {line}")));
        }
        Ok(Some(line))
    }

    fn separator(&self) -> Option<u8> {
        Some(self.separator)
    }
}
