//! Opens files as bytes and as text.

use std::fs::File;
use std::io::{Cursor, Read, stdin};
use std::path::Path;

use encoding_rs::{Encoding, UTF_8};
use flate2::read::MultiGzDecoder;

use crate::error::{Error, Result};

/// Enough of a file to tell its format, past any opening comments.
const START_BYTES: u64 = 1 << 15;

pub(crate) fn name_of(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// A file's first bytes, and a reader of all its bytes. `-` is standard input, and gzip is undone.
pub(crate) fn open_bytes(path: &Path) -> Result<(Vec<u8>, Box<dyn Read>)> {
    let peek = |mut bytes: Box<dyn Read>| -> std::io::Result<(Vec<u8>, Box<dyn Read>)> {
        let mut start = Vec::new();
        bytes.by_ref().take(START_BYTES).read_to_end(&mut start)?;
        Ok((start.clone(), Box::new(Cursor::new(start).chain(bytes))))
    };
    let open = || {
        let file: Box<dyn Read> = if path == Path::new("-") { Box::new(stdin()) } else { Box::new(File::open(path)?) };
        let (start, bytes) = peek(file)?;
        if start.starts_with(&[0x1f, 0x8b]) { peek(Box::new(MultiGzDecoder::new(bytes))) } else { Ok((start, bytes)) }
    };
    open().map_err(Error::io(path))
}

/// Decodes as UTF-8, unless a byte-order mark or `encoding` says otherwise. UTF-8 is passed through for the caller to check.
pub(crate) fn decoded(bytes: Box<dyn Read>, encoding: Option<&str>) -> Result<Box<dyn Read>> {
    let unknown = |name| {
        fault!(Settings, "'{name}' is not known; try utf-8, windows-1252 or utf-16le").about("encoding").naming(name)
    };
    let encoding =
        encoding.map(|name| Encoding::for_label(name.as_bytes()).ok_or_else(|| unknown(name))).transpose()?;
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    decoder.encoding(encoding.filter(|&encoding| encoding != UTF_8));
    Ok(Box::new(decoder.bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// The largest run, network or study file, once unzipped.
const MOST_BYTES: u64 = 2 << 30;

/// The encoding that an XML declaration names.
fn xml_encoding(start: &[u8]) -> Option<&str> {
    let declaration = start.strip_prefix(b"<?xml")?.split(|&byte| byte == b'>').next()?;
    str::from_utf8(declaration)
        .ok()?
        .split_once("encoding")?
        .1
        .split(['"', '\''])
        .nth(1)
        .filter(|name| !name.to_lowercase().starts_with("utf"))
}

/// A whole file as text, unzipped if need be.
pub(super) fn read_text(path: &Path) -> Result<String> {
    let ((start, content), mut bytes) = (open_bytes(path)?, Vec::new());
    decoded(content, xml_encoding(&start))?.take(MOST_BYTES + 1).read_to_end(&mut bytes).map_err(Error::io(path))?;
    if bytes.len() as u64 > MOST_BYTES {
        bail!(TooLarge, "{}: it is larger than the limit of {} GB", name_of(path), MOST_BYTES >> 30);
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = 1 + memchr::memchr_iter(b'\n', &error.as_bytes()[..error.utf8_error().valid_up_to()]).count();
        fault!(Input, "{}: line {line} is not UTF-8 text; if this is the right file, save it as UTF-8", name_of(path))
    })
}
