//! Specialises a kernel, compiles it on first use, and launches it.
//!
//! The host declares each type, constant and parameter that a kernel uses, and the declarations are printed in front of
//! the kernel's source. So host and device always agree on the layout, and a missing name is a compile error.

use super::{
    codegen::{self, KernelBody},
    offset_calculator::OffsetCalculator,
    thread_group::ThreadGroup,
};
use crate::{
    device::{
        Array,
        cuda::runtime::{Function, Gpu, LaunchConfig, check_not_forked},
    },
    dtype::DType,
    error::Result,
    scalar::Program,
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

/// The text of a file in `cu/`, whichever folder the caller is in.
macro_rules! text_of {
    ($file:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/device/cuda/kernels/cu/", $file))
    };
}
pub(super) use text_of;

/// Makes a [`Source`] from files in `cu/`, as `headers => main`. It always has `prelude.cuh` and `primitives.cuh`.
macro_rules! source {
    ($($header:literal),* => $($main:literal),+) => {{
        use $crate::device::cuda::kernels::launch::{Source, text_of};
        static SOURCE: Source = Source {
            headers: &[$(text_of!($header)),*],
            // The compiler's messages and the table of registers take a kernel's name from these lines.
            main: &[$(concat!("#line 1 \"", $main, "\"\n", text_of!($main))),+],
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
#[allow(unpredictable_function_pointer_comparisons, reason = "unequal pointers to one formula only cost a load")]
enum Declaration {
    Element(DType),
    Alias(&'static str),
    Constant(u32),
    /// A function template of this many operands.
    Formula(fn() -> Program, u32),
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
#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    gpu: usize,
    source: &'static Source,
    threads_per_block: u32,
    min_blocks_per_sm: u32,
    declarations: SmallVec<[(&'static str, Declaration); 20]>,
    body: Option<KernelBody>,
}

/// Collects the declarations and arguments of one launch. Each argument is whole 8-byte words, so there is no padding.
pub(super) struct Launch<'a> {
    gpu: &'a Gpu,
    variant: Variant,
    words: SmallVec<[u64; 64]>,
    dynamic_shared_bytes: u32,
}

impl<'a> Launch<'a> {
    pub(super) fn new(gpu: &'a Gpu, source: &'static Source) -> Self {
        let variant = Variant {
            gpu: gpu.number(),
            source,
            threads_per_block: Gpu::BLOCK as u32,
            // Unless it is given a number, the assembler spills a few registers wherever that fits one more block.
            min_blocks_per_sm: 1,
            declarations: SmallVec::new(),
            body: None,
        };
        Self { gpu, variant, words: SmallVec::new(), dynamic_shared_bytes: 0 }
    }

    /// Sets the number of threads in a block, which the kernel knows as the constant `BLOCK`. It is at most 1,024.
    pub(super) fn block(&mut self, threads: usize) -> &mut Self {
        assert!((1..=1024).contains(&threads), "a block cannot have {threads} threads");
        self.variant.threads_per_block = threads as u32;
        self
    }

    /// Limits the kernel's registers, so that this many blocks fit on a multiprocessor.
    pub(super) fn min_blocks_per_sm(&mut self, blocks: usize) -> &mut Self {
        self.variant.min_blocks_per_sm = blocks as u32;
        self
    }

    /// Gives each block `bytes` at `dynamic_shared<T>()`. With the kernel's own `__shared__` arrays, they must fit in
    /// [`Gpu::max_shared_memory`].
    pub(super) fn shared_memory(&mut self, bytes: usize) -> &mut Self {
        assert!(bytes <= self.gpu.max_shared_memory(), "a block cannot have {bytes} bytes of shared memory");
        self.dynamic_shared_bytes = bytes as u32;
        self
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

    /// Declares the formula that `record` gives as a function of `arity` operands, which all have one type.
    pub(super) fn formula(&mut self, name: &'static str, record: fn() -> Program, arity: usize) -> &mut Self {
        self.declare(name, Declaration::Formula(record, arity as u32), &[])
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
        unsafe { self.run(threads.div_ceil(self.variant.threads_per_block as usize)) }
    }

    /// Calls [`run_grid`](Self::run_grid) with at most `blocks`, so the kernel must use a grid-stride loop.
    pub(super) unsafe fn run(&mut self, blocks: usize) -> Result<()> {
        /// Enough blocks for each multiprocessor to keep the tail effect small.
        const MAX_BLOCKS_PER_SM: usize = 64;
        // SAFETY: the contracts are the same.
        unsafe { self.run_grid([blocks.min(self.gpu.multiprocessors() * MAX_BLOCKS_PER_SM), 1, 1]) }
    }

    /// Enqueues the kernel on exactly this grid of blocks. It does nothing if the grid is empty, and fails if it is
    /// larger than [`Gpu::MAX_GRID`].
    ///
    /// # Safety
    /// With these arguments the kernel must stay inside its arrays, and nothing else may use the arrays that it writes.
    pub(super) unsafe fn run_grid(&mut self, grid: [usize; 3]) -> Result<()> {
        static LOADED: LazyLock<RwLock<FxHashMap<Variant, Function>>> = LazyLock::new(RwLock::default);
        if grid.contains(&0) {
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
                *LOADED.write().unwrap_or_else(PoisonError::into_inner).entry(self.variant.clone()).or_insert(function)
            }
        };
        let (threads_per_block, dynamic_shared_bytes) = (self.variant.threads_per_block, self.dynamic_shared_bytes);
        let config = LaunchConfig { grid, threads_per_block, dynamic_shared_bytes };
        // SAFETY: the caller's promise, and `Parameters` was generated from the declarations of these words. The buffer
        // of an indirect launch is new, and is freed in stream order.
        unsafe {
            if !is_indirect {
                return self.gpu.launch(function, config, &self.words);
            }
            let buffer = Gpu::get(self.gpu.number())?.upload(self.words.as_ptr().cast(), bytes)?;
            self.gpu.launch(function, config, &[buffer.address().addr().get() as u64])
        }
    }
}

impl Variant {
    /// The kernel's full source. If `is_indirect`, the kernel takes a pointer to its parameters. The variant determines
    /// their size, so the flag need not be part of the cache key.
    fn text(&self, is_indirect: bool) -> String {
        let entry = if is_indirect { include_str!("cu/indirect.cuh") } else { "" };
        let Self { threads_per_block, min_blocks_per_sm, .. } = self;
        let block = format!(
            "#define LAUNCH_BOUNDS {threads_per_block}, {min_blocks_per_sm}\n\
             constexpr int BLOCK = {threads_per_block};\n"
        );
        let common = [&block, include_str!("cu/prelude.cuh"), entry, include_str!("cu/primitives.cuh")];
        let (mut text, mut fields) = ([&common, self.source.headers].concat().concat(), String::new());
        for &(name, declaration) in &self.declarations {
            _ = match declaration {
                Declaration::Element(dtype) => writeln!(text, "using {name} = {dtype};"),
                Declaration::Alias(target) => writeln!(text, "using {name} = {target};"),
                Declaration::Constant(value) => writeln!(text, "constexpr int {name} = {value};"),
                Declaration::Formula(record, arity) => {
                    text.write_str(&codegen::formula(name, &record(), arity as usize))
                }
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
