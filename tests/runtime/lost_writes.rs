//! A write to a temporary view would change the original in PyTorch. Here it is refused, unless its result is used.

use tenshape::{Result, catch, nn::*, prelude::*};

#[track_caller]
fn assert_lost(write: impl FnOnce()) {
    let message = catch(write).expect_err("the write was lost in silence").to_string();
    assert!(message.contains(file!()) && message.contains("slice!(x[..] = value)"), "{message}");
}

#[test]
fn a_write_to_any_temporary_view_is_refused() {
    let (x, buffer) = (ones![2, 2], Buffer::new(ones![2]));
    macro_rules! each {
        ($($view:expr),*) => {$( assert_lost(|| _ = $view.mul_(2.0)); )*};
    }
    each!(slice!(x[0]), x.select::<0>(0), narrow!(x, 0, 0, 1), diagonal!(x), x.t(), x.transpose::<0, 1>());
    each!(view!(x, 4), reshape!(x, 2, 2), x.flatten::<0, 1>(), x.unsqueeze::<0>(), x.squeeze_all(), permute!(x, 1, 0));
    each!(x.movedim::<0, 1>(), expand!(x, 2, 2), rearrange!(x, "a b -> b a"), x.unbind::<0>()[1], chunk!(x, 2)[0]);
    each!(x.detach(), x.contiguous(), x.to(Device::Cpu), x.to_dtype::<f32>(), buffer.get());
    assert_lost(|| _ = x.as_dyn().select(0, 0).unwrap().mul_(2));
    assert_eq!((x, buffer.get()), (ones![2, 2], ones![2]));
}

#[test]
fn any_write_to_a_temporary_view_is_refused() {
    let (x, index, mask) = (ones![2, 2], tensor![0], tensor![true, false]);
    assert_lost(|| _ = slice!(x[0]).zero_());
    assert_lost(|| _ = slice!(x[0]).copy_(zeros![2]));
    assert_lost(|| _ = slice!(x[0]).mul_(2.0).add_(1.0));
    assert_lost(|| _ = slice!(x[0]).masked_fill_(&mask, 0.0));
    assert_lost(|| _ = slice!(x[0]).scatter_::<0>(&index, 0.0));
    assert_lost(|| _ = slice!(x[0]).index_add_::<0>(&index, ones![1]));
    assert_lost(|| _ = x.t().data_mut().exp_());
    assert_lost(|| slice!(x.t()[0] = 0.0));
    assert_lost(|| slice!(x.t()[0] *= 0.0));
    assert_lost(|| ones![2].add_out(1.0, &mut slice!(x[0])));
    assert_lost(|| init::zeros_(&mut slice!(x[0])));
    let tracked = ones![2, 2, requires_grad = true].exp();
    assert_lost(|| _ = slice!(tracked[0]).exp_());
}

#[test]
fn a_write_to_a_temporary_gradient_or_state_dict_is_refused() {
    let layer = Linear::<dim![2], dim![1]>::default();
    layer.forward(&ones![2]).backward();
    assert_lost(|| _ = layer.weight.grad().unwrap().mul_(0.5));
    assert_lost(|| layer.state_dict().values_mut().for_each(|tensor| _ = tensor.zero_()));
    #[rustfmt::skip]
    assert_lost(|| {
        layer
            .weight
            .grad()
            .unwrap()
            .mul_(0.5);
    });
    assert_eq!(layer.weight.grad(), Some(ones![1, 2]));
}

#[test]
fn a_write_whose_result_is_used_or_named_stands() -> Result<()> {
    let (mut x, w) = (ones![2, 2], ones![2, requires_grad = true]);
    assert_eq!(slice!(x[0]).mul_(2.0).sum().item(), 4.0);
    assert_eq!(slice!(x[0]).mul_(2.0).add_(1.0).clone(), tensor![3.0, 3.0]);
    assert_eq!(x.t().zero_().t().to_vec(), [0.0; 4]);
    slice!(w.exp()[0]).mul_(2.0).backward();
    assert!(x.as_dyn().t()?.mul_(2)?.add(ones![3].into_dyn()).is_err());
    slice!(x[..0]).mul_(2.0);

    #[track_caller]
    fn all_at_one_site(x: &Tensor<shape![2, 2]>) {
        let mut named = x.detach();
        named.mul_(0.5);
    }
    all_at_one_site(&x);
    #[rustfmt::skip]
    let read_first = || { let mut named = x.t(); _ = named.sum(); named.mul_(0.5); };
    read_first();

    let mut row = slice!(x[0]);
    row.mul_(2.0);
    drop(row);
    slice!(x[1] *= 3.0);
    assert_eq!(x, tensor![[1.0, 1.0], [3.0, 3.0]]);
    Ok(())
}
