//! Specialises a kernel, compiles it on first use, and launches it.
//!
//! The host declares each type, constant and parameter that a kernel uses, and the declarations are printed in front of
//! the kernel's source. So host and device always agree on the layout, and a missing name is a compile error.

use super::{
    codegen::{self, KernelBody},
    offset_calculator::OffsetCalculator,
    output,
    thread_group::ThreadGroup,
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

/// The source of a kernel. The generated declarations go between `headers` and `main`.
pub(super) struct Source {
    pub(super) headers: &'static [&'static str],
    pub(super) main: &'static [&'static str],
}

/// Makes a [`Source`] from files in `cu/`, as `headers => main`. It always has `prelude.cuh` and `primitives.cuh`.
macro_rules! source {
    ($($header:literal),* => $($main:literal),+) => {{
        static SOURCE: $crate::device::cuda::kernels::launch::Source = $crate::device::cuda::kernels::launch::Source {
            headers: &[$(include_str!(concat!("cu/", $header))),*],
            main: &[$(include_str!(concat!("cu/", $main))),+],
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
    /// This variant and those below declare fields of the kernel's `Parameters`.
    Field(&'static str),
    Input(DType),
    Output(DType),
    /// An array of this many pointers.
    Outputs(DType, u32),
    OffsetCalculator {
        rank: u32,
        arrays: u32,
    },
}

/// Everything that determines a kernel's text. It is the key of the cache of loaded kernels.
#[derive(PartialEq, Eq, Hash)]
struct Variant {
    gpu: usize,
    source: &'static Source,
    declarations: SmallVec<[(&'static str, Declaration); 20]>,
    body: Option<KernelBody>,
}

/// Collects the declarations and arguments of one launch. Each argument is whole 8-byte words, so there is no padding.
pub(super) struct Launch<'a> {
    gpu: &'a Gpu,
    variant: Variant,
    words: SmallVec<[u64; 64]>,
}

impl<'a> Launch<'a> {
    pub(super) fn new(gpu: &'a Gpu, source: &'static Source) -> Self {
        let variant = Variant { gpu: gpu.number(), source, declarations: SmallVec::new(), body: None };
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

    pub(super) fn alias(&mut self, name: &'static str, target: &'static str) -> &mut Self {
        self.declare(name, Declaration::Alias(target), &[])
    }

    /// Declares a compile-time constant. Each distinct value compiles a separate kernel.
    pub(super) fn constant(&mut self, name: &'static str, value: impl Into<usize>) -> &mut Self {
        self.declare(name, Declaration::Constant(value.into() as u32), &[])
    }

    /// Adds a parameter of the C++ type `of_type`, whose bytes are `words`.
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

    pub(super) fn thread_group(&mut self, threads: ThreadGroup) -> &mut Self {
        self.field("threads", "ThreadGroup", &threads.words())
    }

    /// Adds `calculators` as parameters, and declares `Index` as the narrowest type that holds their offsets.
    pub(super) fn offset_calculators(&mut self, calculators: &[(&'static str, &OffsetCalculator)]) -> &mut Self {
        for &(name, calculator) in calculators {
            self.declare(
                name,
                Declaration::OffsetCalculator {
                    rank: calculator.compiled_rank() as u32,
                    arrays: calculator.arrays() as u32,
                },
                &[],
            );
            calculator.write(&mut self.words);
        }
        self.element(
            "Index",
            if calculators.iter().all(|(_, calculator)| calculator.fits_32_bits()) { DType::I32 } else { DType::I64 },
        )
    }

    pub(super) fn input(&mut self, name: &'static str, array: &Array) -> &mut Self {
        self.input_as(name, Some(array), array.dtype())
    }

    /// Adds a pointer to `dtype`, which is null if `array` is `None`.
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

    /// Adds the generated function `body`. `words` are its arguments, which must be the last ones of the launch.
    pub(super) fn body(&mut self, body: KernelBody, words: impl Iterator<Item = u64>) -> &mut Self {
        self.variant.body = Some(body);
        self.words.extend(words);
        self
    }

    /// Calls [`run`](Self::run) with enough blocks for `threads` threads.
    pub(super) unsafe fn run_threads(&mut self, threads: usize) -> Result<()> {
        // SAFETY: the contracts are the same.
        unsafe { self.run(threads.div_ceil(Gpu::BLOCK)) }
    }

    /// Enqueues the kernel on a grid of `blocks`. Does nothing if `blocks` is 0.
    ///
    /// # Safety
    /// With these arguments the kernel must stay inside its arrays, and nothing else may use the arrays that it writes.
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
            // No lock is held while compiling, so other threads can keep launching.
            None => {
                let function = self.gpu.load(&self.variant.text(is_indirect))?;
                let Variant { gpu, source, ref declarations, ref body } = self.variant;
                let variant = Variant { gpu, source, declarations: declarations.clone(), body: body.clone() };
                *LOADED.write().unwrap_or_else(PoisonError::into_inner).entry(variant).or_insert(function)
            }
        };
        // SAFETY: the caller's promise, and `Parameters` was generated from the declarations of these words. The buffer
        // of an indirect launch is new, and is freed in stream order.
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
    /// The kernel's full source. If `is_indirect`, the kernel takes a pointer to its parameters. The variant determines
    /// their size, so the flag need not be part of the cache key.
    fn text(&self, is_indirect: bool) -> String {
        let entry = if is_indirect { include_str!("cu/indirect.cuh") } else { "" };
        let common = [include_str!("cu/prelude.cuh"), entry, include_str!("cu/primitives.cuh")];
        let (mut text, mut fields) = ([&common, self.source.headers].concat().concat(), String::new());
        for &(name, declaration) in &self.declarations {
            _ = match declaration {
                Declaration::Element(dtype) => writeln!(text, "using {name} = {dtype};"),
                Declaration::Alias(target) => writeln!(text, "using {name} = {target};"),
                Declaration::Constant(value) => writeln!(text, "constexpr int {name} = {value};"),
                Declaration::Field(of_type) => writeln!(fields, "    {of_type} {name};"),
                Declaration::Input(dtype) => writeln!(fields, "    const {dtype}* {name};"),
                Declaration::Output(dtype) => writeln!(fields, "    {dtype}* {name};"),
                Declaration::Outputs(dtype, count) => writeln!(fields, "    {dtype}* {name}[{count}];"),
                Declaration::OffsetCalculator { rank, arrays } => {
                    writeln!(fields, "    OffsetCalculator<{rank}, {arrays}> {name};")
                }
            };
        }
        let (own_fields, functions) =
            self.body.as_ref().map(|body| (codegen::fields(body), codegen::functions(body))).unwrap_or_default();
        format!("{text}\nstruct Parameters {{\n{fields}{own_fields}}};\n\n{functions}{}", self.source.main.concat())
    }
}
