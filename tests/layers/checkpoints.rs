//! Saving and loading a model.

use tenshape::{ErrorKind, io, nn::*, prelude::*};

#[derive(Module)]
struct Net<T: Float = f32> {
    first: Linear<usize, usize, T>,
    norm: BatchNorm2d<usize, T>,
    mask: Buffer<shape![2], bool>,
}

fn net<T: Float>(width: usize) -> Net<T> {
    let mask = Buffer::non_persistent(tensor![true, false]);
    Net { first: Linear::new(3, width), norm: BatchNorm2d::new(width), mask }
}

#[test]
fn one_error_lists_every_misfit_and_nothing_changes() {
    let mut model = net::<f32>(2);
    let before = model.state_dict();
    let mut tensors = net::<f32>(2).state_dict();
    tensors.retain(|name, _| !name.ends_with("bias"));
    tensors.insert("mask".into(), tensor![true, true].into_dyn());
    tensors.insert("line\nbreak".into(), ones![1].into_dyn());
    tensors.insert("norm.weight".into(), ones![1, 2].into_dyn());
    tensors.insert("norm.running_var".into(), ones![3].into_dyn());
    tensors.insert("norm.running_mean".into(), tensor![1, 1].into_dyn());
    let cause = r#"the tensors do not fit the model: 2 missing: "first.bias", "norm.bias"; "#.to_owned()
        + r#"2 extra: "line\nbreak", "mask"; "#
        + r#"2 misshapen: "norm.weight" is [1, 2] but should be [2], "norm.running_var" is [3] but should be [2]; "#
        + r#"1 of another dtype: "norm.running_mean" is i64 but should be f32"#;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    io::save_safetensors(&path, &tensors).unwrap();
    let error = model.load_safetensors(&path).unwrap_err();
    assert_eq!(error.to_string(), format!("load_safetensors: {}: {cause}", path.display()));
    assert_eq!(model.load_state_dict(tensors).unwrap_err().to_string(), format!("load_state_dict: {cause}"));

    let whole = std::fs::read(&path).unwrap();
    std::fs::write(&path, &whole[..whole.len() - 1]).unwrap();
    assert_eq!(model.load_safetensors(&path).unwrap_err().kind(), ErrorKind::Format);
    assert_eq!(model.load_safetensors(folder.path().join("none")).unwrap_err().kind(), ErrorKind::Io);
    assert_eq!(model.state_dict(), before);
}

#[test]
fn a_count_of_batches_may_be_missing_or_of_any_dtype() {
    let count_after = |stored: Option<DynTensor>| {
        let mut norm: BatchNorm1d<_> = BatchNorm1d::new(dim![2]);
        _ = norm.forward(&randn![4, 2]);
        let mut tensors = norm.state_dict();
        tensors.remove("num_batches_tracked");
        tensors.extend(stored.map(|count| ("num_batches_tracked".into(), count)));
        tensors.insert("running_mean".into(), full!([2], 5.0).into_dyn());
        norm.load_state_dict(tensors)?;
        assert_eq!(norm.running_mean(), Some(full!([2], 5.0)));
        norm.state_dict()["num_batches_tracked"].item::<i64>()
    };
    assert_eq!(count_after(None).unwrap(), 1);
    for dtype in [DType::F16, DType::BF16, DType::F32, DType::F64, DType::I32, DType::U8, DType::I64] {
        assert_eq!(count_after(Some(DynTensor::scalar(7_i64).to_dtype(dtype).unwrap())).unwrap(), 7, "{dtype}");
    }
    assert_eq!(count_after(Some(tensor![7].into_dyn())).unwrap(), 7);
    assert!(count_after(Some(DynTensor::scalar(f16::INFINITY))).unwrap() > 65_504);
    assert_eq!(count_after(Some(tensor![7, 8].into_dyn())).unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn skip_init_fills_in_what_no_checkpoint_holds() {
    let buffer = skip_init(|| {
        let mut scale = zeros![2];
        init::constant_(&mut scale, 2.0);
        Buffer::non_persistent(scale)
    });
    assert_eq!(buffer.get(), full!([2], 2.0));
    let skipped = || Buffer::non_persistent(Linear::<dim![2], dim![2]>::default().weight);
    crate::assert_refused("no checkpoint would fill this one in", || skip_init(skipped));
}

#[test]
fn a_file_holds_parameters_and_persistent_buffers() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.safetensors");
    let (saved, mut loaded) = (net::<f32>(2), skip_init(|| net::<f32>(2)));
    _ = saved.norm.forward(&randn![4, 2, 1, 1]);
    saved.save_safetensors(&path).unwrap();
    loaded.norm.requires_grad_(false);
    loaded.load_safetensors(&path).unwrap();

    assert_eq!(loaded.state_dict(), saved.state_dict());
    assert_eq!((loaded.state_dict().len(), loaded.named_buffers().len()), (7, 4));
    let learns = loaded.named_parameters().into_iter().map(|(_, tensor)| tensor.requires_grad() && tensor.is_leaf());
    assert!(learns.eq([true, true, false, false]));
}

#[test]
fn a_transposed_tensor_is_taken_over_and_a_write_leaves_its_source_alone() {
    let (mut model, stored) = (net::<f32>(2), tensor![[1.0, 2.0], [3.0, 4.0], [5.0, 6.0], requires_grad = true]);
    let changed = [("first.weight".to_owned(), stored.t().into_dyn())];
    model.load_state_dict(model.state_dict().into_iter().chain(changed)).unwrap();
    assert!(model.first.weight.data_ptr() == stored.data_ptr() && model.first.weight.is_leaf());

    model.first.weight.data_mut().mul_(2.0);
    assert_eq!(model.first.weight, stored.t() * 2.0);
    assert_eq!(slice!(stored[0]), tensor![1.0, 2.0]);
}

#[test]
fn loading_converts_a_model_to_another_float() {
    let (full, mut half) = (net::<f32>(2), skip_init(|| net::<bf16>(2)));
    half.load_state_dict(full.state_dict()).unwrap();
    assert_eq!(half.first.weight, full.first.weight.to_dtype::<bf16>());
    assert_eq!(half.norm.forward(&randn![2, 2, 2, 2, dtype = bf16]).dtype(), DType::BF16);
    assert_eq!(half.state_dict()["norm.running_mean"].dtype(), DType::BF16);
}

#[test]
#[should_panic(expected = "two tensors of the model are named \"weight\"")]
fn two_tensors_of_one_name_are_refused() {
    #[derive(Module)]
    struct Clash(#[module(flatten)] RmsNorm<usize>, #[module(flatten)] RmsNorm<usize>);
    Clash(RmsNorm::new(1), RmsNorm::new(1)).state_dict();
}
