//! Data that a statement has read: where it is, and a fingerprint that tells whether it is still the same.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use flate2::{Crc, CrcWriter};

use super::format::SESSION_EXTENSION;
use super::paths::in_full;
use crate::data::read::Folder;
use crate::lang::Expr;
use crate::progress::Progress;

/// Follows the name of a session's file in the name of the folder that holds its piped data.
const KEPT_SUFFIX: &str = "-data";
/// A file of this size is summed in about a millisecond. A larger one waits until a session needs its sum.
const SUMMED_AT_ONCE: u64 = 4 << 20;
const BLOCK: usize = 1 << 18;

/// Tells a file from any other, by whatever name. A deleted file's inode is used again, but not its time of birth.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileId {
    device: u64,
    inode: u64,
    created: Option<SystemTime>,
}

impl FileId {
    pub fn of(path: &Path) -> Option<FileId> {
        FileId::new(&fs::metadata(path).ok()?)
    }

    fn of_standard_input() -> Option<FileId> {
        FileId::new(&File::from(io::stdin().as_fd().try_clone_to_owned().ok()?).metadata().ok()?)
    }

    fn new(facts: &fs::Metadata) -> Option<FileId> {
        facts.is_file().then(|| FileId { device: facts.dev(), inode: facts.ino(), created: facts.created().ok() })
    }
}

pub struct Source {
    /// The argument that named the source.
    pub given: Expr,
    pub path: PathBuf,
    /// The regular file behind the source, also where the shell has put that on standard input.
    pub id: Option<FileId>,
    /// The contents of a pipe, which cannot be read again.
    pub piped: Option<Arc<Vec<u8>>>,
    /// A file's size and time of change, as it was about to be read.
    stamp: Option<(u64, SystemTime)>,
    sum: OnceLock<Option<u32>>,
    metadata_sum: OnceLock<Option<u32>>,
    /// The files of a folder or a pattern.
    pub files: Vec<Source>,
}

impl Source {
    fn new(given: &Expr, path: PathBuf) -> Source {
        let [sum, metadata_sum] = Default::default();
        Source { given: given.clone(), path, id: None, piped: None, stamp: None, sum, metadata_sum, files: Vec::new() }
    }

    fn unsummed(given: &Expr, path: &Path) -> Source {
        Source { id: FileId::of(path), stamp: stamp(path), ..Source::new(given, in_full(path)) }
    }

    fn summed_if_small(self) -> Source {
        if self.size() <= SUMMED_AT_ONCE {
            self.sum();
        }
        self
    }

    pub fn file(given: &Expr, path: &Path) -> Source {
        Source::unsummed(given, path).summed_if_small()
    }

    /// A folder or a pattern, which stands for `files`.
    pub fn folder(given: &Expr, path: &Path, files: &[PathBuf]) -> Source {
        let files = files.iter().map(|file| Source::unsummed(given, file)).collect();
        let path = std::path::absolute(in_full(path)).unwrap_or_else(|_| path.into());
        Source { files, ..Source::new(given, path) }.summed_if_small()
    }

    pub fn pipe(given: &Expr, path: &Path, bytes: Arc<Vec<u8>>) -> Source {
        let id = if *given == Expr::text("-") { FileId::of_standard_input() } else { FileId::of(path) };
        Source { id, piped: Some(bytes), ..Source::new(given, path.into()) }
    }

    /// Whether `path` is a pipe, or a session's copy of one, which goes along to wherever that session is saved next.
    pub fn is_piped(path: &Path) -> bool {
        let ending = format!(".{}{KEPT_SUFFIX}", SESSION_EXTENSION);
        let is_copy =
            in_full(path).ancestors().nth(2).is_some_and(|folder| folder.to_string_lossy().ends_with(&ending));
        fs::metadata(path).is_ok_and(|facts| !facts.is_dir() && (is_copy || is_descriptor(path) || !facts.is_file()))
    }

    /// The user's file behind the source. That of a descriptor is known where the system links to it, as Linux does.
    pub fn origin(&self) -> Option<PathBuf> {
        if self.piped.is_none() {
            return self.path.canonicalize().ok();
        }
        let path = if self.given == Expr::text("-") { Path::new("/dev/stdin") } else { &self.path };
        let file = is_descriptor(path).then(|| path.canonicalize())?.ok()?;
        (self.id.is_some() && FileId::of(&file) == self.id && !is_descriptor(&file)).then_some(file)
    }

    /// Where a `session` keeps piped data. Its own name stays the dataset's, and its sum keeps it apart from others.
    pub fn copy_beside(&self, session: &Path) -> PathBuf {
        let mut folder = session.as_os_str().to_owned();
        folder.push(KEPT_SUFFIX);
        let sum = format!("{:08x}", self.sum().unwrap_or_default());
        Path::new(&folder).join(sum).join(self.path.file_name().unwrap_or_default())
    }

    /// Large Parquet and Arrow files are never read whole, so they go by their metadata.
    pub fn fingerprint(&self) -> String {
        let is_large = self.piped.is_none() && self.size() > SUMMED_AT_ONCE;
        match is_large.then(|| self.metadata_sum()).flatten() {
            Some(sum) => format!("{} bytes, metadata {sum:08x}", self.size()),
            None => self.fingerprint_of_contents(),
        }
    }

    fn fingerprint_of_contents(&self) -> String {
        let sum = self.sum().map_or("changed since it was read".into(), |sum| format!("crc32 {sum:08x}"));
        format!("{} bytes, {sum}", self.size())
    }

    /// Whether a session's `fingerprint` is of this data. Sessions of format 1 have the sum of any file's contents.
    pub fn has_fingerprint(&self, fingerprint: &str) -> bool {
        let is_of_contents = fingerprint.starts_with(&format!("{} bytes, crc32", self.size()));
        fingerprint == if is_of_contents { self.fingerprint_of_contents() } else { self.fingerprint() }
    }

    /// Whether reading the source again would give the same bytes.
    pub fn is_unchanged(&self) -> bool {
        if !self.files.is_empty() {
            let now = Folder::find(&self.path, &Progress::default()).ok().flatten();
            return now.map_or(1, |now| now.files.len()) == self.files.len()
                && self.files.iter().all(Source::is_unchanged);
        }
        let has_same_sum = || self.sum().is_some() && Source::file(&self.given, &self.path).sum() == self.sum();
        self.piped.is_some() || stamp(&self.path) == self.stamp || has_same_sum()
    }

    pub fn size(&self) -> u64 {
        let own = self.piped.as_ref().map_or(self.stamp.map_or(0, |(size, _)| size), |bytes| bytes.len() as u64);
        own + self.files.iter().map(Source::size).sum::<u64>()
    }

    fn sum(&self) -> Option<u32> {
        *self.sum.get_or_init(|| match &self.piped {
            Some(bytes) => Some(checksum(bytes)),
            None if !self.files.is_empty() => self.sum_of_files(Source::sum),
            None => self.while_unchanged(|file| {
                let mut summed = CrcWriter::new(io::sink());
                io::copy(&mut BufReader::with_capacity(BLOCK, file), &mut summed).ok()?;
                Some(summed.crc().sum())
            }),
        })
    }

    /// None unless the source is Parquet or Arrow. Parquet's footer has the size and the range of each column in each
    /// group of rows, and so survives copying. Arrow's says nothing of the values, so there the time of change counts.
    fn metadata_sum(&self) -> Option<u32> {
        *self.metadata_sum.get_or_init(|| match self.stamp {
            None if !self.files.is_empty() => self.sum_of_files(Source::metadata_sum),
            None => None,
            Some((0, _)) => Some(0),
            Some((size, modified)) => self.while_unchanged(|file| {
                let read = |start: u64, length: u64| {
                    let mut bytes = vec![0; length as usize];
                    file.read_exact_at(&mut bytes, start).ok().map(|()| bytes)
                };
                if matches!(read(0, 6)?[..], [b'A', b'R', b'R', b'O', b'W', b'1'] | [0xff, 0xff, 0xff, 0xff, ..]) {
                    let since = modified.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
                    return Some(checksum(&since.as_nanos().to_le_bytes()));
                }
                let end = size.checked_sub(8)?;
                let length = u32::from_le_bytes(read(end, 8)?.strip_suffix(b"PAR1")?.try_into().ok()?).into();
                Some(checksum(&read(end.checked_sub(length)?, length)?))
            }),
        })
    }

    /// Names count too, since they become the values of columns.
    fn sum_of_files(&self, sum: fn(&Source) -> Option<u32>) -> Option<u32> {
        let root = self.path.ancestors().find(|above| self.files.iter().all(|file| file.path.starts_with(above)))?;
        let line = |file: &Source| Some(format!("{} {}\n", file.path.strip_prefix(root).ok()?.display(), sum(file)?));
        self.files.iter().map(line).collect::<Option<String>>().map(|lines| checksum(lines.as_bytes()))
    }

    fn while_unchanged(&self, sum: impl FnOnce(File) -> Option<u32>) -> Option<u32> {
        let is_unchanged = || self.stamp.is_some() && stamp(&self.path) == self.stamp;
        sum(is_unchanged().then(|| File::open(&self.path))?.ok()?).filter(|_| is_unchanged())
    }
}

pub fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = Crc::new();
    crc.update(bytes);
    crc.sum()
}

fn is_descriptor(path: &Path) -> bool {
    ["/dev/stdin", "/dev/fd", "/proc/self/fd"].iter().any(|start| path.starts_with(start))
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let facts = fs::metadata(path).ok()?;
    Some((facts.len(), facts.modified().ok()?))
}
