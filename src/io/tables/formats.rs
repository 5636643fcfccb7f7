//! Tells a file's format by its first bytes, and opens it.

use std::io::Read;
use std::path::Path;

use super::arff::{arff_records, is_arff};
use super::delimited::Delimited;
use super::records::Records;
use super::sheet::Sheet;
use crate::data::TableOptions;
use crate::error::{Error, Result};
use crate::io::text::{decoded, open_bytes};

/// Files that are not read: how they start, what they are, and what to do.
const OTHERS: [(&[u8], &str, &str); 14] = [
    (b"BZh", "compressed with bzip2", "unpack it"),
    (b"\xfd7zXZ", "compressed with xz", "unpack it"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", "unpack it"),
    (b"7z\xbc\xaf", "a 7-Zip archive", "unpack it"),
    (b"Rar!\x1a", "a RAR archive", "unpack it"),
    (b"X\n\0\0", "an R object", "save it with write.csv()"),
    (b"RDX", "an R workspace", "save the table with write.csv()"),
    (b"SQLite format 3", "an SQLite database", "export the table as CSV"),
    (b"\x89HDF", "an HDF5 file", "save the table as Parquet"),
    (b"\x80\x04\x95", "a Python pickle", "save the table as Parquet"),
    (b"\x80\x05\x95", "a Python pickle", "save the table as Parquet"),
    (b"FEA1", "a Feather file of version 1", "save it as version 2"),
    (b"%PDF-", "a PDF document", "copy the table into a CSV file"),
    (b"\x89PNG", "a picture", "give a table"),
];

type Reader = fn(Vec<u8>) -> Result<Box<dyn Records>>;

/// A format's reader, if the build has its feature.
macro_rules! reader {
    ($feature:literal, $reader:path) => {{
        #[cfg(feature = $feature)]
        let reader: Reader = $reader;
        #[cfg(not(feature = $feature))]
        let reader: Reader =
            |_| Err(fault!(Input, "this build lacks the `{}` feature; save the table as CSV", $feature));
        Some(reader)
    }};
}

fn typed_reader(start: &[u8], path: &Path) -> Option<Reader> {
    match start {
        [b'P', b'A', b'R', b'1', ..] if path.extension().is_none_or(|ending| !ending.eq_ignore_ascii_case("csv")) => {
            reader!("parquet", super::columnar::parquet_records)
        }
        _ if start.starts_with(b"ARROW1\0") || start.starts_with(&[0xff; 4]) => {
            reader!("parquet", super::columnar::feather_records)
        }
        [102..=115, 0..=2, 1, 0, ..] => reader!("stata", super::stata::stata_records),
        _ if start.starts_with(b"<stata_dta>") => reader!("stata", super::stata::stata_records),
        [b'$', b'F', b'L', b'2' | b'3', ..] => reader!("spss", super::spss::spss_records),
        _ if start.get(12..16) == Some(b"\xc2\xea\x81\x60") => reader!("sas", super::sas::sas_records),
        _ if start.starts_with(b"HEADER RECORD*******LIB") => reader!("sas", super::sas::transport_records),
        _ => None,
    }
}

pub(super) fn open_records(path: &Path, options: &TableOptions) -> Result<Box<dyn Records>> {
    let (start, bytes) = open_bytes(path)?;
    let whole = |mut bytes: Box<dyn Read>| {
        let mut whole = Vec::new();
        bytes.read_to_end(&mut whole).map(|_| whole).map_err(Error::io(path))
    };
    let is_binary = start.contains(&0) || str::from_utf8(&start).is_err_and(|error| error.error_len().is_some());
    let other =
        OTHERS.iter().find(|(magic, ..)| is_binary && start.starts_with(magic)).map(|&(_, what, mend)| (what, mend));
    if let Some(reader) = typed_reader(&start, path) {
        reader(whole(bytes)?)
    } else if let Some((what, mend)) =
        other.or((start.get(257..262) == Some(b"ustar")).then_some(("a tar archive", "unpack it")))
    {
        Err(fault!(Input, "it is {what}; {mend}"))
    } else if [b"PK\x03\x04", b"\xd0\xcf\x11\xe0"].iter().any(|magic| start.starts_with(*magic)) {
        Ok(Box::new(Sheet::new(&whole(bytes)?, options)?))
    } else if is_arff(&start) {
        let invalid =
            |_| fault!(Input, "it is not valid UTF-8").remedy("encoding", "windows-1252, or whatever the file's is");
        arff_records(&String::from_utf8(whole(decoded(bytes, options.encoding())?)?).map_err(invalid)?)
    } else {
        Ok(Box::new(Delimited::new(bytes, options)?))
    }
}
