//! Describes a convolution to cuDNN, and takes the first engine of its heuristics that is exact and deterministic.

use super::{
    Convolution, Pass,
    descriptor::{Descriptor, Value},
    sys::{self, Functions, Kind, Object, Status},
};
use crate::{
    device::cuda::runtime::driver::{
        library_call::{check, pointer},
        plan_cache::PlanId,
    },
    dtype::DType,
};
use std::ffi::c_int;

/// The ids of the input, the weight and the output.
const TENSOR_IDS: [i64; 3] = [0, 1, 2];

pub(super) struct Plan {
    pub(super) id: PlanId,
    execution: Descriptor,
    /// What `execution` was made from, and may refer to. Each is dropped before those that it refers to.
    _sources: Vec<Descriptor>,
    pub(super) workspace_bytes: usize,
}

impl Plan {
    /// Returns `None` if no engine serves.
    ///
    /// # Safety
    /// The context of `handle` must be bound, and no other thread may use the handle.
    pub(super) unsafe fn new(
        cudnn: &'static Functions,
        handle: Object,
        convolution: &Convolution,
    ) -> Result<Option<Self>, Status> {
        let [x, weight, y] = TENSOR_IDS.map(|id| tensor(cudnn, convolution, id));
        let operands = [geometry(cudnn, convolution)?, weight?, x?, y?];
        let operation = operation(cudnn, convolution, &operands)?;
        let attributes = [
            (sys::OPERATIONGRAPH_OPS, Value::Descriptor(&operation)),
            (sys::OPERATIONGRAPH_HANDLE, Value::Handle(handle)),
        ];
        let graph = Descriptor::new(cudnn, Kind::Graph, &attributes)?;

        for config in [sys::HEUR_MODE_A, sys::HEUR_MODE_FALLBACK].into_iter().flat_map(|it| configs(cudnn, &graph, it))
        {
            let engines = config.children(sys::ENGINECFG_ENGINE, Kind::Engine, 1)?;
            if !engines.first().map_or(Ok(false), |engine| engine.notes().map(|it| convolution.accepts(&it)))? {
                continue;
            }
            let attributes = [
                (sys::EXECUTION_PLAN_HANDLE, Value::Handle(handle)),
                (sys::EXECUTION_PLAN_ENGINE_CONFIG, Value::Descriptor(&config)),
            ];
            let execution = match Descriptor::new(cudnn, Kind::ExecutionPlan, &attributes) {
                Ok(execution) => execution,
                // Going on would let the state of memory choose the engine, and with it the result's last bits.
                Err(status @ sys::DEVICE_ALLOCATION_FAILED) => return Err(status),
                Err(_) => continue,
            };
            let workspace_bytes = execution.integer(sys::EXECUTION_PLAN_WORKSPACE_SIZE)? as usize;
            if workspace_bytes <= convolution.max_workspace_bytes() {
                drop(engines);
                let _sources = [config, graph, operation].into_iter().chain(operands).collect();
                return Ok(Some(Self { id: PlanId::unique(), execution, _sources, workspace_bytes }));
            }
        }
        Ok(None)
    }

    /// Enqueues the pass on the stream of `handle`.
    ///
    /// # Safety
    /// As for [`new`](Self::new) and `Gpu::convolve`. `workspace` must hold the bytes that the plan asks for.
    pub(super) unsafe fn run(
        &self,
        cudnn: &'static Functions,
        handle: Object,
        addresses: [u64; 3],
        workspace: u64,
    ) -> Result<(), Status> {
        let (tensors, workspace) = (addresses.map(pointer), [pointer(workspace)]);
        let attributes = [
            (sys::VARIANT_PACK_UNIQUE_IDS, Value::Integers(&TENSOR_IDS)),
            (sys::VARIANT_PACK_DATA_POINTERS, Value::Pointers(&tensors)),
            (sys::VARIANT_PACK_WORKSPACE, Value::Pointers(&workspace)),
        ];
        let arguments = Descriptor::new(cudnn, Kind::VariantPack, &attributes)?;
        // SAFETY: the caller's promise.
        check(unsafe { (cudnn.cudnnBackendExecute)(handle, self.execution.object, arguments.object) })
    }
}

impl Convolution {
    /// Whether an engine with these numerical `notes` gives the plain sum of products, with the same bits on every run.
    /// FFT and Winograd lose precision, and spread a NaN to outputs whose windows do not hold it.
    fn accepts(&self, notes: &[c_int]) -> bool {
        notes.iter().all(|&note| match note {
            sys::NOTE_TENSOR_CORE => self.dtype != DType::F32 || self.uses_tf32,
            sys::NOTE_NONDETERMINISTIC
            | sys::NOTE_DOWN_CONVERT_INPUTS
            | sys::NOTE_REDUCED_PRECISION_REDUCTION
            | sys::NOTE_FFT
            | sys::NOTE_WINOGRAD => false,
            _ => true,
        })
    }

    /// It leaves room for padded copies of the tensors and for partial sums, but not for a whole im2col matrix.
    fn max_workspace_bytes(&self) -> usize {
        let elements: i64 = self.sizes.iter().map(|sizes| sizes.iter().product::<i64>()).sum();
        (128 << 20) + 2 * elements as usize * self.dtype.itemsize()
    }
}

/// The engine configurations that the heuristics of `mode` offer, best first. Heuristics that fail offer none.
fn configs(cudnn: &'static Functions, graph: &Descriptor, mode: c_int) -> Vec<Descriptor> {
    let attributes = [
        (sys::ENGINEHEUR_OPERATION_GRAPH, Value::Descriptor(graph)),
        (sys::ENGINEHEUR_MODE, Value::HeuristicsMode(mode)),
    ];
    let configs = Descriptor::new(cudnn, Kind::Heuristics, &attributes).and_then(|heuristics| {
        heuristics.children(sys::ENGINEHEUR_RESULTS, Kind::EngineConfig, heuristics.count(sys::ENGINEHEUR_RESULTS)?)
    });
    configs.unwrap_or_default()
}

fn data_type(dtype: DType) -> Value<'static> {
    Value::DataType(match dtype {
        DType::F32 => sys::DATA_FLOAT,
        DType::F64 => sys::DATA_DOUBLE,
        DType::F16 => sys::DATA_HALF,
        DType::BF16 => sys::DATA_BFLOAT16,
        other => unreachable!("cuDNN is not given {other}"),
    })
}

fn tensor(cudnn: &'static Functions, convolution: &Convolution, id: i64) -> Result<Descriptor, Status> {
    let sizes @ [_, channels, depth, height, width] = convolution.sizes[id as usize];
    let (area, volume) = (height * width, depth * height * width);
    let strides = match convolution.is_channels_last {
        true => [volume * channels, 1, area * channels, width * channels, channels],
        false => [channels * volume, volume, area, width, 1],
    };
    let [sizes, strides] = [sizes, strides].map(|all| [&all[..2], &all[5 - convolution.spatial_axes..]].concat());
    let attributes = [
        (sys::TENSOR_DATA_TYPE, data_type(convolution.dtype)),
        (sys::TENSOR_DIMENSIONS, Value::Integers(&sizes)),
        (sys::TENSOR_STRIDES, Value::Integers(&strides)),
        (sys::TENSOR_UNIQUE_ID, Value::Integers(&[id])),
        (sys::TENSOR_BYTE_ALIGNMENT, Value::Integers(&[Convolution::ALIGNMENT as i64])),
    ];
    Descriptor::new(cudnn, Kind::Tensor, &attributes)
}

fn geometry(cudnn: &'static Functions, convolution: &Convolution) -> Result<Descriptor, Status> {
    let (count, first) = ([convolution.spatial_axes as i64], 3 - convolution.spatial_axes);
    let attributes = [
        (sys::CONVOLUTION_COMP_TYPE, data_type(convolution.dtype.compute())),
        (sys::CONVOLUTION_CONV_MODE, Value::ConvolutionMode(sys::CROSS_CORRELATION)),
        (sys::CONVOLUTION_SPATIAL_DIMS, Value::Integers(&count)),
        (sys::CONVOLUTION_PRE_PADDINGS, Value::Integers(&convolution.padding_before[first..])),
        (sys::CONVOLUTION_POST_PADDINGS, Value::Integers(&convolution.padding_after[first..])),
        (sys::CONVOLUTION_FILTER_STRIDES, Value::Integers(&convolution.stride[first..])),
        (sys::CONVOLUTION_DILATIONS, Value::Integers(&convolution.dilation[first..])),
    ];
    Descriptor::new(cudnn, Kind::Convolution, &attributes)
}

/// The `operands` are the geometry, the weight, the input and the output.
fn operation(
    cudnn: &'static Functions,
    convolution: &Convolution,
    operands: &[Descriptor; 4],
) -> Result<Descriptor, Status> {
    let (kind, names) = match convolution.pass {
        Pass::Forward => (Kind::Forward, sys::OPERATION_FORWARD),
        Pass::InputGradient => (Kind::BackwardData, sys::OPERATION_BWD_DATA),
        Pass::WeightGradient => (Kind::BackwardFilter, sys::OPERATION_BWD_FILTER),
    };
    let scales = [1.0, f32::from(convolution.accumulates)]
        .map(|scale| if convolution.dtype == DType::F64 { Value::Double(scale.into()) } else { Value::Float(scale) });
    let values = scales.into_iter().chain(operands.iter().map(Value::Descriptor));
    Descriptor::new(cudnn, kind, &Vec::from_iter(names.into_iter().zip(values)))
}
