//! The checksums of a zip archive (PKWARE's APPNOTE, section 4.3).
//!
//! calamine stops at the last tag that it needs, which is before the zip library would compare them. A damaged sheet can
//! then give other numbers with no error.

use std::io::{self, Read};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use memchr::memmem;

use crate::progress::Progress;

const DIRECTORY_END: &[u8] = b"PK\x05\x06";
const DIRECTORY_ENTRY: &[u8] = b"PK\x01\x02";
const DEFLATED: usize = 8;
/// Stands for a size or position that is kept elsewhere, in an archive of more than 4 GiB.
const ELSEWHERE: usize = u32::MAX as usize;

pub fn has_end(archive: &[u8]) -> bool {
    memmem::rfind(archive, DIRECTORY_END).is_some()
}

/// The name of the first member whose contents are not those that were saved.
pub fn damaged_member(archive: &[u8], progress: &Progress) -> Option<String> {
    let number = |at: usize, size: usize| {
        Some(archive.get(at..at + size)?.iter().rev().fold(0, |number, &byte| number << 8 | usize::from(byte)))
    };
    let mut entry = number(memmem::rfind(archive, DIRECTORY_END)? + 16, 4)?;
    while archive.get(entry..)?.starts_with(DIRECTORY_ENTRY) {
        let (method, sum, size) = (number(entry + 10, 2)?, number(entry + 16, 4)?, number(entry + 20, 4)?);
        let (name, start) = (archive.get(entry + 46..)?.get(..number(entry + 28, 2)?)?, number(entry + 42, 4)?);
        let actual_sum = || {
            let contents = archive.get(start + 30 + number(start + 26, 2)? + number(start + 28, 2)?..)?.get(..size)?;
            if method == DEFLATED {
                checksum(DeflateDecoder::new(contents), progress)
            } else {
                checksum(contents, progress)
            }
        };
        if size != ELSEWHERE && start != ELSEWHERE && actual_sum() != Some(sum) {
            return Some(String::from_utf8_lossy(name).into());
        }
        entry += 46 + name.len() + number(entry + 30, 2)? + number(entry + 32, 2)?;
    }
    None
}

fn checksum(contents: impl Read, progress: &Progress) -> Option<usize> {
    const BLOCK: u64 = 1 << 20;
    let mut contents = CrcReader::new(contents);
    while io::copy(&mut contents.by_ref().take(BLOCK), &mut io::sink()).ok()? > 0 {
        progress.check().ok()?;
    }
    Some(contents.crc().sum() as usize)
}
