//! R's serialization format, in its binary form (section 1.8 of "R Internals"). Vectors and their attributes are kept;
//! functions, environments and the like are only passed over.

use std::borrow::Cow;
use std::io::{BufReader, Read};
use std::rc::Rc;

use encoding_rs::{Encoding, WINDOWS_1252};

use crate::data::passes::{blocks, tabulate, tabulate_serial, with_capacity};
use crate::data::read::guard::{damaged, overclaimed};
use crate::data::read::source::{Cursor, Source};
use crate::data::{Labels, LabelsBuilder};
use crate::error;
use crate::error::Result;
use crate::lang::rounded_text;
use crate::num::memory;
use crate::progress::Progress;

/// The deepest nesting: far more than any table needs, and far less than a stack holds.
const DEEPEST: usize = 400;
const BLOCK_BYTES: usize = 1 << 16;

const HAS_ATTRIBUTES: i32 = 1 << 9;
const HAS_TAG: i32 = 1 << 10;
const IS_LATIN_1: i32 = 1 << 14;
const IS_UTF_8: i32 = 1 << 15;

/// The kinds of item, which the last byte of its flags gives.
mod kind {
    pub const SYMBOL: u8 = 1;
    pub const PAIR: u8 = 2;
    pub const CLOSURE: u8 = 3;
    pub const ENVIRONMENT: u8 = 4;
    pub const PROMISE: u8 = 5;
    pub const CALL: u8 = 6;
    pub const SPECIAL: u8 = 7;
    pub const BUILTIN: u8 = 8;
    pub const STRING: u8 = 9;
    pub const LOGICALS: u8 = 10;
    pub const INTEGERS: u8 = 13;
    pub const REALS: u8 = 14;
    pub const COMPLEX: u8 = 15;
    pub const TEXTS: u8 = 16;
    pub const DOTS: u8 = 17;
    pub const LIST: u8 = 19;
    pub const EXPRESSIONS: u8 = 20;
    pub const BYTE_CODE: u8 = 21;
    pub const POINTER: u8 = 22;
    pub const WEAK_REFERENCE: u8 = 23;
    pub const BYTES: u8 = 24;
    pub const S4: u8 = 25;
    pub const ALTERNATIVE: u8 = 238;
    pub const PAIR_WITH_ATTRIBUTES: u8 = 239;
    pub const CALL_WITH_ATTRIBUTES: u8 = 240;
    pub const BASE_ENVIRONMENT: u8 = 241;
    pub const EMPTY_ENVIRONMENT: u8 = 242;
    pub const SHARED_CALL_AGAIN: u8 = 243;
    pub const SHARED_CALL: u8 = 244;
    pub const PERSISTENT: u8 = 247;
    pub const NAMESPACE: u8 = 249;
    pub const BASE_NAMESPACE: u8 = 250;
    pub const GLOBAL_ENVIRONMENT: u8 = 253;
    pub const NULL: u8 = 254;
    pub const REFERENCE: u8 = 255;
}

/// Objects under their tags.
type Pairs = Vec<(Rc<str>, Object)>;

#[derive(Default)]
pub struct Object {
    pub data: Data,
    pub attributes: Pairs,
}

/// In vectors of numbers, NaN is missing.
#[derive(Default)]
pub enum Data {
    #[default]
    Null,
    Logicals(Vec<f64>),
    Integers(Vec<f64>),
    Reals(Vec<f64>),
    Texts(Labels),
    Complex,
    List(Vec<Object>),
    Pairs(Pairs),
    Symbol(Rc<str>),
    Other,
}

/// The object that begins at the byte `start`. `encoding` is that of texts which are not marked with one.
pub fn read(source: &Source, start: usize, encoding: Option<&'static Encoding>, progress: &Progress) -> Result<Object> {
    const FORMAT_MARK: usize = 2;
    let input = BufReader::with_capacity(BLOCK_BYTES, source.cursor());
    let buffer = Vec::new();
    let symbols = Vec::new();
    let mut stream =
        Stream { input, left: source.len(), buffer, symbols, encoding, native: None, implied: 0, progress };
    stream.bytes(start + FORMAT_MARK)?;
    if let [3, _writer, _oldest_reader] = [stream.int()?, stream.int()?, stream.int()?] {
        let length = stream.length(1)?;
        stream.native = Encoding::for_label_no_replacement(stream.bytes(length)?);
    }
    stream.item(0)
}

struct Stream<'a> {
    input: BufReader<Cursor<'a>>,
    left: usize,
    buffer: Vec<u8>,
    /// The name of each item that can be referred to, if it is a symbol.
    symbols: Vec<Option<Rc<str>>>,
    encoding: Option<&'static Encoding>,
    /// The encoding of the system that saved the file.
    native: Option<&'static Encoding>,
    /// How many values the ranges so far stand for.
    implied: usize,
    progress: &'a Progress,
}

impl Stream<'_> {
    fn bytes(&mut self, count: usize) -> Result<&[u8]> {
        self.left = self.left.checked_sub(count).ok_or_else(|| damaged("its end is missing"))?;
        self.buffer.resize(count, 0);
        self.input.read_exact(&mut self.buffer).map_err(damaged)?;
        self.progress.check().map(|()| &self.buffer[..])
    }

    fn int(&mut self) -> Result<i32> {
        Ok(i32::from_be_bytes(self.bytes(4)?.as_chunks().0[0]))
    }

    /// The length of a vector whose elements take at least `size` bytes each.
    fn length(&mut self, size: usize) -> Result<usize> {
        let length = usize::try_from(self.int()?).ok().filter(|length| length * size <= self.left);
        length.ok_or_else(overclaimed)
    }

    fn numbers<const SIZE: usize>(&mut self, value: impl Fn([u8; SIZE]) -> f64) -> Result<Vec<f64>> {
        let length = self.length(SIZE)?;
        let mut numbers = with_capacity(length);
        for block in blocks(length, BLOCK_BYTES / SIZE) {
            numbers.extend(self.bytes(block.len() * SIZE)?.as_chunks().0.iter().map(|&bytes| value(bytes)));
        }
        Ok(numbers)
    }

    fn wholes(&mut self) -> Result<Vec<f64>> {
        self.numbers(|bytes| match i32::from_be_bytes(bytes) {
            i32::MIN => f64::NAN,
            whole => whole.into(),
        })
    }

    fn skip(&mut self, size: usize) -> Result<()> {
        blocks(self.length(size)? * size, BLOCK_BYTES).try_for_each(|block| self.bytes(block.len()).map(drop))
    }

    /// The string that follows its `flags`; `None` is `NA`.
    fn string(&mut self, flags: i32) -> Result<Option<Cow<'_, str>>> {
        if flags as u8 != kind::STRING {
            return Err(damaged("a text is missing"));
        }
        let given = self.encoding;
        let native = self.native;
        let Ok(length) = usize::try_from(self.int()?) else { return Ok(None) };
        let bytes = self.bytes(length)?;
        let decode = |encoding: &'static Encoding| encoding.decode_without_bom_handling_and_without_replacement(bytes);
        let text = match given {
            // R too takes Latin-1 to mean this, which adds the euro sign.
            _ if flags & IS_LATIN_1 != 0 => decode(WINDOWS_1252),
            Some(given) if flags & IS_UTF_8 == 0 => decode(given),
            // In the C locale R claims ASCII, whatever bytes it holds.
            _ => str::from_utf8(bytes).ok().map(Cow::from).or_else(|| decode(given.or(native)?)),
        };
        let hint = r#"name the file's encoding, such as `encoding = "windows-1252"`"#;
        text.map(Some).ok_or_else(|| error!("a text is not UTF-8, and is not marked as anything else").hint(hint))
    }

    fn texts(&mut self) -> Result<Labels> {
        let length = self.length(8)?;
        let mut builder = LabelsBuilder::default();
        let mut codes = with_capacity(length);
        for _ in 0..length {
            let flags = self.int()?;
            codes.push(self.string(flags)?.map_or(Labels::MISSING, |text| builder.code(&text)));
        }
        Ok(builder.finish(codes))
    }

    fn item(&mut self, depth: usize) -> Result<Object> {
        let flags = self.int()?;
        self.item_after(flags, deeper(depth)?)
    }

    fn items(&mut self, count: usize, depth: usize) -> Result<Vec<Object>> {
        (0..count).map(|_| self.item(depth)).collect()
    }

    fn item_after(&mut self, flags: i32, depth: usize) -> Result<Object> {
        let bare = |data| Ok(Object { data, attributes: Vec::new() });
        let data = match flags as u8 {
            _ if is_pair(flags) => return bare(self.pairs(flags, depth)?),
            kind::ALTERNATIVE => return self.alternative(depth),
            kind::REFERENCE => {
                let number = if flags >> 8 == 0 { self.int()? } else { flags >> 8 };
                let known = self.symbols.get((number as usize).wrapping_sub(1));
                return bare(
                    known.ok_or_else(|| damaged("a name is missing"))?.clone().map_or(Data::Other, Data::Symbol),
                );
            }
            kind::NULL => Data::Null,
            kind::SYMBOL => {
                let flags = self.int()?;
                let name: Rc<str> = self.string(flags)?.unwrap_or_default().into();
                self.symbols.push(Some(name.clone()));
                Data::Symbol(name)
            }
            kind::LOGICALS => Data::Logicals(self.wholes()?),
            kind::INTEGERS => Data::Integers(self.wholes()?),
            kind::REALS => Data::Reals(self.numbers(f64::from_be_bytes)?),
            kind::COMPLEX => self.skip(16).map(|()| Data::Complex)?,
            kind::TEXTS => Data::Texts(self.texts()?),
            kind::LIST => self.length(4).and_then(|length| self.items(length, depth)).map(Data::List)?,
            _ => self.pass_over(flags, depth).map(|()| Data::Other)?,
        };
        Ok(Object { data, attributes: if flags & HAS_ATTRIBUTES != 0 { self.attributes(depth)? } else { Vec::new() } })
    }

    fn attributes(&mut self, depth: usize) -> Result<Pairs> {
        Ok(if let Data::Pairs(pairs) = self.item(depth)?.data { pairs } else { Vec::new() })
    }

    /// A chain of pairs, without what ends it.
    fn pairs(&mut self, mut flags: i32, depth: usize) -> Result<Data> {
        let mut pairs = Vec::new();
        while is_pair(flags) {
            self.items(usize::from(flags & HAS_ATTRIBUTES != 0), depth)?;
            let tag = if flags & HAS_TAG != 0 { self.item(depth)?.data } else { Data::Null };
            pairs.push((if let Data::Symbol(name) = tag { name } else { "".into() }, self.item(depth)?));
            flags = self.int()?;
        }
        self.item_after(flags, depth).map(|_| Data::Pairs(pairs))
    }

    /// A vector that R has not spelled out: a range, numbers that are yet to become text, or a wrapper of another,
    /// as the columns that R's arrow package reads are.
    fn alternative(&mut self, depth: usize) -> Result<Object> {
        let first = |object: Object| match object.data {
            Data::Pairs(mut pairs) => pairs.swap_remove(0).1.data,
            data => data,
        };
        let class = first(self.item(depth)?);
        let state = first(self.item(depth)?);
        let attributes = self.attributes(depth)?;
        let data = match (if let Data::Symbol(class) = &class { &**class } else { "" }, state) {
            ("compact_intseq", Data::Reals(range)) => Data::Integers(self.range(&range)?),
            ("compact_realseq", Data::Reals(range)) => Data::Reals(self.range(&range)?),
            ("deferred_string", Data::Integers(numbers)) => self.written(&numbers, |whole| whole.to_string())?,
            ("deferred_string", Data::Reals(numbers)) => self.written(&numbers, |real| rounded_text(real, 15))?,
            (class, wrapped) if class.starts_with("wrap_") || class.starts_with("arrow::") => wrapped,
            _ => Data::Other,
        };
        Ok(Object { data, attributes })
    }

    fn range(&mut self, range: &[f64]) -> Result<Vec<f64>> {
        let &[length, first, step] = range else { return Err(damaged("a range has no ends")) };
        self.implied = self.implied.saturating_add(length as usize);
        memory::require_values(self.implied, 1)?;
        tabulate(length as usize, self.progress, |index| first + step * index as f64)
    }

    fn written(&self, numbers: &[f64], text: fn(f64) -> String) -> Result<Data> {
        let mut builder = LabelsBuilder::default();
        let code = |row: usize| if numbers[row].is_nan() { Labels::MISSING } else { builder.code(&text(numbers[row])) };
        let codes = tabulate_serial(numbers.len(), self.progress, code)?;
        Ok(Data::Texts(builder.finish(codes)))
    }

    fn pass_over(&mut self, flags: i32, depth: usize) -> Result<()> {
        use kind::*;
        if matches!(flags as u8, ENVIRONMENT | POINTER | WEAK_REFERENCE | PERSISTENT..=NAMESPACE) {
            self.symbols.push(None);
        }
        match flags as u8 {
            S4 | WEAK_REFERENCE | BASE_ENVIRONMENT | EMPTY_ENVIRONMENT | BASE_NAMESPACE..=GLOBAL_ENVIRONMENT => Ok(()),
            SPECIAL | BUILTIN | BYTES => self.skip(1),
            STRING => self.string(flags).map(drop),
            EXPRESSIONS => self.length(4).and_then(|length| self.items(length, depth)).map(drop),
            POINTER => self.items(2, depth).map(drop),
            ENVIRONMENT => self.int().and_then(|_is_locked| self.items(4, depth)).map(drop),
            PERSISTENT..=NAMESPACE => self.int().and_then(|_| self.texts()).map(drop),
            BYTE_CODE => self.int().and_then(|_shared_calls| self.pass_over_code(depth)),
            _ => Err(damaged("it has an item of no known kind")),
        }
    }

    /// The instructions of a compiled function, and then its constants.
    fn pass_over_code(&mut self, depth: usize) -> Result<()> {
        self.item(depth)?;
        (0..self.length(4)?).try_for_each(|_| match self.int()? as u8 {
            kind::BYTE_CODE => self.pass_over_code(deeper(depth)?),
            other => self.pass_over_constant(other, depth),
        })
    }

    /// Within compiled code, calls have a form of their own.
    fn pass_over_constant(&mut self, mut form: u8, depth: usize) -> Result<()> {
        use kind::*;
        loop {
            match form {
                SHARED_CALL_AGAIN => return self.int().map(drop),
                SHARED_CALL => drop(self.int()?),
                PAIR | CALL | PAIR_WITH_ATTRIBUTES | CALL_WITH_ATTRIBUTES => {
                    // The attributes, if any, and the tag.
                    self.items(if matches!(form, PAIR | CALL) { 1 } else { 2 }, depth)?;
                    let first = self.int()? as u8;
                    self.pass_over_constant(first, deeper(depth)?)?;
                }
                _ => return self.item(depth).map(drop),
            }
            form = self.int()? as u8;
        }
    }
}

fn is_pair(flags: i32) -> bool {
    matches!(flags as u8, kind::PAIR | kind::CALL | kind::CLOSURE | kind::PROMISE | kind::DOTS)
}

fn deeper(depth: usize) -> Result<usize> {
    (depth < DEEPEST).then_some(depth + 1).ok_or_else(|| error!("objects are nested more than {DEEPEST} deep"))
}
