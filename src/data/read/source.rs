//! The bytes to be read. A plain file stays on disk, so that it adds nothing to the memory that its columns take.

use std::borrow::Cow;
use std::fs::{File, Metadata};
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use bzip2::read::MultiBzDecoder;
use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flate2::read::MultiGzDecoder;
use liblzma::read::XzDecoder;
use memchr::memchr2_iter;

use crate::data::passes::{blocks, with_capacity};
use crate::error::{Error, Result, nearest};
use crate::num::memory;
use crate::progress::Progress;
use crate::{bail, error};

/// The most that a pipe or a compressed file may hold, since all of it is kept in memory.
const MOST_GIB_IN_MEMORY: usize = 4;
const BLOCK: usize = 1 << 20;

pub enum Source<'a> {
    File { file: File, len: usize, path: PathBuf, stamp: Stamp },
    Memory(Cow<'a, [u8]>),
}

impl<'a> Source<'a> {
    pub fn open(path: &Path, progress: &Progress) -> Result<Source<'a>> {
        let file = File::open(path).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => not_found(path),
            _ => unreadable(cause),
        })?;
        let facts = file.metadata().map_err(unreadable)?;
        if facts.is_dir() {
            bail!("this is a folder, not a file");
        }
        if facts.is_file() && facts.len() > 0 {
            return Ok(Source::File { file, len: facts.len() as usize, path: path.into(), stamp: Stamp::new(&facts) });
        }
        Ok(Source::Memory(drain(file, unreadable, progress)?.into()))
    }

    pub fn len(&self) -> usize {
        match self {
            Source::File { len, .. } => *len,
            Source::Memory(bytes) => bytes.len(),
        }
    }

    /// Replaces the contents of `buffer` by as much of `range` as there is.
    pub fn read_into(&self, range: Range<usize>, buffer: &mut Vec<u8>) -> Result<()> {
        let range = range.start.min(self.len())..range.end.min(self.len());
        buffer.resize(range.len(), 0);
        match self {
            Source::File { file, .. } => file.read_exact_at(buffer, range.start as u64).map_err(unreadable)?,
            Source::Memory(bytes) => buffer.copy_from_slice(&bytes[range]),
        }
        Ok(())
    }

    pub fn read(&self, range: Range<usize>) -> Result<Vec<u8>> {
        let mut buffer = Vec::new();
        self.read_into(range, &mut buffer)?;
        Ok(buffer)
    }

    pub fn into_owned(self) -> Source<'static> {
        match self {
            Source::File { file, len, path, stamp } => Source::File { file, len, path, stamp },
            Source::Memory(bytes) => Source::Memory(bytes.into_owned().into()),
        }
    }

    pub fn closed(self) -> Result<ClosedSource> {
        Ok(match self {
            Source::File { path, stamp, .. } => {
                ClosedSource::File(std::path::absolute(path).map_err(unreadable)?, stamp)
            }
            memory => ClosedSource::Memory(memory.into_owned()),
        })
    }

    pub fn ends_with(&self, ending: &[u8]) -> Result<bool> {
        Ok(self.read(self.len().saturating_sub(ending.len())..self.len())? == ending)
    }

    pub fn cursor(&self) -> Cursor<'_> {
        Cursor { source: self, at: 0 }
    }

    pub fn whole(&self, progress: &Progress) -> Result<Cow<'_, [u8]>> {
        if let Source::Memory(bytes) = self {
            return Ok(Cow::Borrowed(bytes));
        }
        let mut bytes = with_capacity(self.len());
        let mut buffer = Vec::new();
        for block in blocks(self.len(), BLOCK) {
            progress.check()?;
            self.read_into(block, &mut buffer)?;
            bytes.extend_from_slice(&buffer);
        }
        Ok(bytes.into())
    }

    /// What unpacks a file that is packed by gzip, bzip2 or xz.
    fn unpacker<'b>(&self, packed: impl Read + 'b) -> Result<Option<Box<dyn Read + 'b>>> {
        Ok(match self.read(0..7)?[..] {
            [0x1f, 0x8b, ..] => Some(Box::new(MultiGzDecoder::new(packed))),
            [b'B', b'Z', b'h', _, b'1', b'A', b'Y'] => Some(Box::new(MultiBzDecoder::new(packed))),
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Box::new(XzDecoder::new_multi_decoder(packed))),
            _ => None,
        })
    }

    /// The contents of a packed file; any other source as it is.
    pub fn unpacked(self, progress: &Progress) -> Result<Source<'a>> {
        let contents = self.unpacker(self.cursor())?.map(|unpacker| drain(unpacker, badly_packed, progress));
        Ok(contents.transpose()?.map_or(self, |contents| Source::Memory(contents.into())))
    }

    /// The contents from start to end, unpacked as they are read. `progress` advances by the bytes of the source.
    pub fn stream<'b>(&'b self, progress: &'b Progress) -> Result<Stream<'b>> {
        let watched = || Watched { cursor: self.cursor(), progress };
        Ok(match self.unpacker(watched())? {
            Some(reader) => Stream { reader, explain: badly_packed, progress },
            None => Stream { reader: Box::new(watched()), explain: unreadable, progress },
        })
    }

    /// The source as UTF-8, and where its text starts. A byte order mark overrules `encoding`.
    pub fn decoded(self, encoding: Option<&'static Encoding>, progress: &Progress) -> Result<(Source<'a>, usize)> {
        let (encoding, start) = Encoding::for_bom(&self.read(0..3)?).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        if encoding == UTF_8 {
            return Ok((self, start));
        }
        let mut decoder = encoding.new_decoder_without_bom_handling();
        let mut text = Vec::new();
        let mut part = String::new();
        for from in (start..self.len()).step_by(BLOCK) {
            progress.check()?;
            let block = self.read(from..from + BLOCK)?;
            let is_last = from + BLOCK >= self.len();
            part.clear();
            part.reserve(decoder.max_utf8_buffer_length_without_replacement(block.len()).unwrap_or_default());
            if decoder.decode_to_string_without_replacement(&block, &mut part, is_last).0 != DecoderResult::InputEmpty {
                let error = error!("the text is not {}, or is cut short", encoding.name());
                return Err(error.hint("try another `encoding =`"));
            }
            text.extend_from_slice(part.as_bytes());
        }
        Ok((Source::Memory(text.into()), 0))
    }

    /// `bytes`, which were read at `offset`, as text.
    pub fn text<'b>(&self, bytes: &'b [u8], offset: usize) -> Result<&'b str> {
        str::from_utf8(bytes).or_else(|fault| {
            let line = self.line_at(offset + fault.valid_up_to())?;
            Err(error!("line {line} is not UTF-8 text")
                .hint(r#"name the file's encoding, such as `encoding = "windows-1252"`"#))
        })
    }

    /// The 1-based line that holds the byte at `offset`.
    pub fn line_at(&self, offset: usize) -> Result<usize> {
        let mut line = 1;
        for block in blocks(offset, BLOCK) {
            // With one byte more, to see whether a last CR is followed by LF.
            let bytes = self.read(block.start..offset.min(block.end + 1))?;
            let ends = memchr2_iter(b'\r', b'\n', &bytes);
            line += ends.filter(|&at| at < block.len() && !bytes[at..].starts_with(b"\r\n")).count();
        }
        Ok(line)
    }
}

/// Changes when a file is written to or replaced.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamp {
    len: u64,
    inode: u64,
    modified: Option<SystemTime>,
}

impl Stamp {
    fn new(facts: &Metadata) -> Stamp {
        Stamp { len: facts.len(), inode: facts.ino(), modified: facts.modified().ok() }
    }
}

/// A source that holds no descriptor, since a folder may have more files than a process can keep open.
pub enum ClosedSource {
    File(PathBuf, Stamp),
    Memory(Source<'static>),
}

impl ClosedSource {
    /// What `read` finds in the source, unless the file has changed since it was first opened.
    pub fn reopened<T>(&self, read: impl FnOnce(&Source) -> Result<T>) -> Result<T> {
        let (path, stamp) = match self {
            ClosedSource::Memory(source) => return read(source),
            ClosedSource::File(path, stamp) => (path, *stamp),
        };
        let require_unchanged = || match path.metadata() {
            Ok(facts) if Stamp::new(&facts) == stamp => Ok(()),
            Ok(_) => Err(error!("the file has changed since it was opened").hint("read it again")),
            Err(_) => Err(error!("the file has been moved or deleted since it was opened").hint("read it again")),
        };
        require_unchanged()?;
        let file = File::open(path).map_err(unreadable)?;
        let found = read(&Source::File { file, len: stamp.len as usize, path: path.clone(), stamp });
        // Whatever was read from a file that changed meanwhile may be a mix of old and new, or look damaged.
        require_unchanged().and(found)
    }
}

pub struct Stream<'a> {
    reader: Box<dyn Read + 'a>,
    explain: fn(io::Error) -> Error,
    progress: &'a Progress,
}

impl Stream<'_> {
    /// Adds the next `count` bytes to `buffer`. False if there were fewer.
    pub fn append(&mut self, buffer: &mut Vec<u8>, count: usize) -> Result<bool> {
        memory::require((buffer.len() + count) as f64 / 8.0, || "one row".into(), "check its quote marks")?;
        buffer.reserve(count);
        let added = self.reader.by_ref().take(count as u64).read_to_end(buffer);
        self.progress.check()?;
        Ok(added.map_err(self.explain)? == count)
    }
}

struct Watched<'a> {
    cursor: Cursor<'a>,
    progress: &'a Progress,
}

impl Read for Watched<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.cursor.read(buffer)?;
        self.progress.advance(count).map(|()| count).map_err(|_| io::ErrorKind::Other.into())
    }
}

/// A source as libraries want it. Several may read one file at once.
pub struct Cursor<'a> {
    source: &'a Source<'a>,
    at: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.source {
            Source::File { file, .. } => file.read_at(buffer, self.at)?,
            Source::Memory(bytes) => bytes.get(self.at as usize..).unwrap_or_default().read(buffer)?,
        };
        self.at += count as u64;
        Ok(count)
    }
}

impl Seek for Cursor<'_> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(offset) => (self.source.len() as u64).checked_add_signed(offset),
            SeekFrom::Current(offset) => self.at.checked_add_signed(offset),
        };
        self.at = at.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok(self.at)
    }
}

/// All that a pipe holds, within the limit.
pub fn piped(pipe: impl Read) -> Result<Vec<u8>> {
    drain(pipe, unreadable, &Progress::default())
}

fn drain(mut stream: impl Read, explain: fn(io::Error) -> Error, progress: &Progress) -> Result<Vec<u8>> {
    // A growing buffer may take twice what it holds, and its columns as much again.
    let most = || ((MOST_GIB_IN_MEMORY << 30) as f64).min(*memory::LIMIT / 4.0);
    let mut bytes = Vec::new();
    while stream.by_ref().take(BLOCK as u64).read_to_end(&mut bytes).map_err(explain)? > 0 {
        progress.check()?;
        // Room is made here, since `read_to_end` may end the process when it is refused.
        if bytes.len() >= BLOCK && (bytes.len() as f64 > most() || bytes.try_reserve(2 * BLOCK).is_err()) {
            return Err(error!("a pipe or a compressed file may hold {:.1} GB at most", bytes.len() as f64 / 1e9)
                .hint("save its contents as a plain file, which may have any size"));
        }
    }
    Ok(bytes)
}

fn badly_packed(cause: io::Error) -> Error {
    error!("the compressed file is damaged or cut short ({cause})")
}

fn unreadable(cause: io::Error) -> Error {
    match cause.kind() {
        io::ErrorKind::UnexpectedEof => changed(),
        io::ErrorKind::PermissionDenied => error!("you have no permission to read the file"),
        _ => error!("the file cannot be read: {cause}"),
    }
}

pub fn changed() -> Error {
    error!("the file changed while it was being read").hint("read it again")
}

fn not_found(path: &Path) -> Error {
    const MOST_COMPARED: usize = 5000;
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = folder.read_dir().into_iter().flatten().flatten().take(MOST_COMPARED);
    let mut names: Vec<String> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    let error = error!("there is no such file");
    match nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names.iter().map(String::as_str)) {
        Some(near) => error.hint(format!("did you mean `{}`?", path.with_file_name(near).display())),
        None => error,
    }
}
