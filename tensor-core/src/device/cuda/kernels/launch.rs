//! Specialises a kernel, compiles it on first use, and launches it.
//!
//! The host names the types, constants and parameters that a kernel uses, and their declarations are printed in front
//! of its source. So the two sides cannot disagree on a layout, and a missing name is a compile error.

use super::{
    output,
    print::{self, Visit},
    team::Team,
    walk::Walk,
};
use crate::{
    device::{
        Array,
        cuda::runtime::{Function, Gpu, check_not_forked},
    },
    dtype::DType,
    error::Result,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use std::{
    fmt::Write,
    hash::{Hash, Hasher},
    ptr,
    sync::{LazyLock, PoisonError, RwLock},
};

/// The source of a kernel: what comes before its declarations, and what comes after them.
pub(super) struct Source {
    pub(super) headers: &'static [&'static str],
    pub(super) body: &'static [&'static str],
}

/// The [`Source`] of some files in `cu/`. `prelude.cuh` and `primitives.cuh` come first in all.
macro_rules! source {
    ($($header:literal),* => $($body:literal),+) => {{
        static SOURCE: $crate::device::cuda::kernels::launch::Source = $crate::device::cuda::kernels::launch::Source {
            headers: &[$(include_str!(concat!("cu/", $header))),*],
            body: &[$(include_str!(concat!("cu/", $body))),+],
        };
        &SOURCE
    }};
}
pub(super) use source;

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        ptr::eq(self, other)
    }
}

impl Eq for Source {}

impl Hash for Source {
    fn hash<H: Hasher>(&self, state: &mut H) {
        ptr::hash(self, state);
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Declaration {
    Element(DType),
    Alias(&'static str),
    Constant(u32),
    /// The rest are fields of `Parameters`.
    Field(&'static str),
    Input(DType),
    Output(DType),
    /// An array of this many pointers.
    Outputs(DType, u32),
    Walk {
        rank: u32,
        arrays: u32,
    },
}

/// All that decides a kernel's text.
#[derive(PartialEq, Eq, Hash)]
struct Variant {
    gpu: usize,
    source: &'static Source,
    declarations: SmallVec<[(&'static str, Declaration); 20]>,
    visit: Option<Visit>,
}

/// A launch in the making. Each parameter is made of 8-byte words, so none has padding.
pub(super) struct Launch<'a> {
    gpu: &'a Gpu,
    variant: Variant,
    words: SmallVec<[u64; 64]>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(gpu: &'a Gpu, source: &'static Source) -> Self {
        let variant = Variant { gpu: gpu.number(), source, declarations: SmallVec::new(), visit: None };
        Self { gpu, variant, words: SmallVec::new() }
    }

    fn declare(&mut self, name: &'static str, declaration: Declaration, words: &[u64]) -> &mut Self {
        self.variant.declarations.push((name, declaration));
        self.words.extend_from_slice(words);
        self
    }

    pub(super) fn element(&mut self, name: &'static str, dtype: DType) -> &mut Self {
        self.declare(name, Declaration::Element(dtype), &[])
    }

    pub(super) fn alias(&mut self, name: &'static str, meaning: &'static str) -> &mut Self {
        self.declare(name, Declaration::Alias(meaning), &[])
    }

    /// Each value of a constant is a kernel of its own.
    pub(super) fn constant(&mut self, name: &'static str, value: impl Into<usize>) -> &mut Self {
        self.declare(name, Declaration::Constant(value.into() as u32), &[])
    }

    /// A parameter of any type that the kernel knows.
    pub(super) fn field(&mut self, name: &'static str, of_type: &'static str, words: &[u64]) -> &mut Self {
        self.declare(name, Declaration::Field(of_type), words)
    }

    pub(super) fn count(&mut self, name: &'static str, value: impl Into<usize>) -> &mut Self {
        self.field(name, "i64", &[value.into() as u64])
    }

    pub(super) fn integer(&mut self, name: &'static str, value: i64) -> &mut Self {
        self.field(name, "i64", &[value.cast_unsigned()])
    }

    pub(super) fn float(&mut self, name: &'static str, value: f64) -> &mut Self {
        self.field(name, "f64", &[value.to_bits()])
    }

    pub(super) fn team(&mut self, team: Team) -> &mut Self {
        self.field("team", "Team", &team.words())
    }

    /// Declares `Index` as the narrowest type that holds every position and offset of `walks`.
    pub(super) fn walks(&mut self, walks: &[(&'static str, &Walk)]) -> &mut Self {
        for &(name, walk) in walks {
            self.declare(name, Declaration::Walk { rank: walk.room() as u32, arrays: walk.arrays() as u32 }, &[]);
            walk.write(&mut self.words);
        }
        self.element("Index", if walks.iter().all(|(_, walk)| walk.is_short()) { DType::I32 } else { DType::I64 })
    }

    pub(super) fn input(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.input_as(name, Some(array), array.dtype())
    }

    /// Without an array, the pointer is null.
    pub(super) fn input_as(&mut self, name: &'static str, array: Option<&Array>, dtype: DType) -> &mut Self {
        self.declare(name, Declaration::Input(dtype), &[array.map_or(0, |array| array.start().addr() as u64)])
    }

    pub(super) fn output(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.output_as(name, Some(array), array.dtype())
    }

    pub(super) fn output_as(&mut self, name: &'static str, array: Option<&Array>, dtype: DType) -> &mut Self {
        let address = array.map_or(0, |array| array.address_to_write(array.layout()));
        self.declare(name, Declaration::Output(dtype), &[address])
    }

    pub(super) fn outputs(&mut self, name: &'static str, arrays: &[Array]) -> &mut Self {
        self.words.extend(arrays.iter().map(|array| array.address_to_write(array.layout())));
        self.declare(name, Declaration::Outputs(arrays[0].dtype(), arrays.len() as u32), &[])
    }

    /// Adds a printed function. The `words` of its own parameters come last.
    pub(super) fn visiting(&mut self, visit: Visit, words: impl Iterator<Item = u64>) -> &mut Self {
        self.variant.visit = Some(visit);
        self.words.extend(words);
        self
    }

    /// As [`run`](Self::run), with a thread for each of `threads`.
    pub(super) unsafe fn run_threads(&mut self, threads: usize) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { self.run(threads.div_ceil(Gpu::BLOCK)) }
    }

    /// Queues the kernel, unless there are no `blocks`.
    ///
    /// # Safety
    /// With these parameters it stays inside its arrays, and nothing else uses those that it writes.
    pub(super) unsafe fn run(&mut self, blocks: usize) -> Result<()> {
        static LOADED: LazyLock<RwLock<FxHashMap<Variant, Function>>> = LazyLock::new(RwLock::default);
        if blocks == 0 {
            return Ok(());
        }
        check_not_forked()?;
        let bytes = size_of_val(&self.words[..]);
        let is_indirect = bytes > Gpu::MAX_PARAMETER_BYTES;
        let loaded = LOADED.read().unwrap_or_else(PoisonError::into_inner).get(&self.variant).copied();
        let function = match loaded {
            Some(function) => function,
            // With no lock held, so that other threads go on launching.
            None => {
                let function = self.gpu.load(&self.variant.text(is_indirect))?;
                let Variant { gpu, source, ref declarations, ref visit } = self.variant;
                let variant = Variant { gpu, source, declarations: declarations.clone(), visit: visit.clone() };
                *LOADED.write().unwrap_or_else(PoisonError::into_inner).entry(variant).or_insert(function)
            }
        };
        // SAFETY: the caller's promise, and `Parameters` was printed from these very words. A buffer of them is new,
        // and is freed in the order of the queue.
        unsafe {
            if !is_indirect {
                return self.gpu.launch(function, blocks, &self.words);
            }
            let buffer = output(self.gpu, &[self.words.len()], DType::I64)?;
            let address = buffer.address_to_write(buffer.layout());
            self.gpu.upload(self.words.as_ptr().cast(), address, bytes)?;
            self.gpu.launch(function, blocks, &[address])
        }
    }
}

impl Variant {
    /// If it `is_indirect`, the kernel takes the address of its parameters. Their size follows from the variant.
    fn text(&self, is_indirect: bool) -> String {
        let entry = if is_indirect { include_str!("cu/indirect.cuh") } else { "" };
        let common = [include_str!("cu/prelude.cuh"), entry, include_str!("cu/primitives.cuh")];
        let (mut text, mut fields) = ([&common, self.source.headers].concat().concat(), String::new());
        for &(name, declaration) in &self.declarations {
            _ = match declaration {
                Declaration::Element(dtype) => writeln!(text, "using {name} = {dtype};"),
                Declaration::Alias(meaning) => writeln!(text, "using {name} = {meaning};"),
                Declaration::Constant(value) => writeln!(text, "constexpr int {name} = {value};"),
                Declaration::Field(of_type) => writeln!(fields, "    {of_type} {name};"),
                Declaration::Input(dtype) => writeln!(fields, "    const {dtype}* {name};"),
                Declaration::Output(dtype) => writeln!(fields, "    {dtype}* {name};"),
                Declaration::Outputs(dtype, count) => writeln!(fields, "    {dtype}* {name}[{count}];"),
                Declaration::Walk { rank, arrays } => writeln!(fields, "    Walk<{rank}, {arrays}> {name};"),
            };
        }
        let (own_fields, functions) =
            self.visit.as_ref().map(|visit| (print::fields(visit), print::functions(visit))).unwrap_or_default();
        format!("{text}\nstruct Parameters {{\n{fields}{own_fields}}};\n\n{functions}{}", self.source.body.concat())
    }
}
