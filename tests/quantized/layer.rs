//! A quantised layer as a part of a model.

use crate::{assert_fails, kernel_settings};
use approx::assert_abs_diff_eq;
use tenshape::{
    Result,
    autograd::{GradOptions, grad_using},
    catch, func,
    nn::{Linear, Module},
    optim::{Optimizer, Sgd},
    prelude::*,
    quantized::{QuantizedLinear, QuantizedMatrix, WeightFormat},
};

fn layer(format: WeightFormat) -> Result<QuantizedLinear<dim![50], dim![7]>> {
    Linear::default().quantize(format)
}

#[test]
fn it_is_close_to_the_layer_that_it_was_made_from() -> Result<()> {
    fn check<T: Float>() -> Result<()> {
        let (plain, x) = (Linear::<dim![50], dim![7], T>::default(), rand![2, 3, 50].to_dtype::<T>());
        for plain in [plain.deep_clone(), plain.without_bias()] {
            let y = plain.quantize(WeightFormat::Q8_0)?.forward(&x);
            assert_abs_diff_eq!(y.to_dtype::<f32>(), plain.forward(&x).to_dtype::<f32>(), epsilon = 0.03);
        }
        Ok(())
    }
    check::<f32>().and(check::<bf16>()).and(check::<f64>())
}

#[test]
fn gradients_are_those_of_the_dequantised_layer() -> Result<()> {
    for format in [WeightFormat::Q8_0, WeightFormat::Q4_0, WeightFormat::BF16] {
        let (layer, x) = (layer(format)?, randn![2, 3, 50, requires_grad = true]);
        let (bias, g) = (layer.bias.as_ref().unwrap(), randn![2, 3, 7, requires_grad = true]);
        let derivatives = |y: Tensor<shape![2, 3, 7]>| -> Result<_> {
            let (dx, db) = grad_using(&y, (&x, bias), Some(&g), GradOptions::new().create_graph(true))?;
            let second = grad_using(&dx.square().sum(), &g, None, GradOptions::new())?;
            Ok((dx, db, second))
        };
        let (found, expected) =
            (derivatives(layer.forward(&x))?, derivatives(x.linear(&layer.weight.dequantize(), Some(bias)))?);
        assert_abs_diff_eq!(found.0, expected.0, epsilon = 1e-5);
        assert_abs_diff_eq!(found.1, expected.1, epsilon = 1e-5);
        assert_abs_diff_eq!(found.2, expected.2, epsilon = 1e-5);
    }
    Ok(())
}

#[test]
fn a_weight_of_several_slabs_passes_its_whole_gradient_back() -> Result<()> {
    let (outputs, width) = (4100_usize, 1024_usize);
    let block = [&f16::ONE.to_le_bytes()[..], &[0x99; 16]].concat();
    let weight =
        QuantizedMatrix::from_bytes(WeightFormat::Q4_0, &block.repeat(outputs * width / 32), (outputs, width))?;
    let x = ones![width, requires_grad = true];
    weight.linear(&x, None).dot(&arange![outputs].to_dtype::<f32>()).backward();
    assert_eq!(x.grad().unwrap(), full!([width], 4100.0 * 4099.0 / 2.0));
    Ok(())
}

#[test]
fn training_changes_only_its_own_bias() -> Result<()> {
    let plain = Linear::<dim![50], dim![7]>::default();
    let mut layer = plain.quantize(WeightFormat::Q4_0)?;
    let blocks = layer.weight.to_dyn();
    layer.forward(&ones![50]).sum().backward();
    Sgd::new(1.0).step(&mut layer);
    assert_eq!((layer.weight.to_dyn(), layer.num_parameters()), (blocks, 7));
    assert!(layer.summary().contains("weight=Q4_0"));
    assert!(plain.bias.as_ref().unwrap().grad().is_none());
    assert_eq!(layer.bias.unwrap(), plain.bias.unwrap() - 1.0);
    Ok(())
}

#[test]
fn it_saves_and_loads_but_not_into_another_format() -> Result<()> {
    let _settings = kernel_settings();
    let folder = tempfile::tempdir().unwrap();
    let (path, x) = (folder.path().join("layer.safetensors"), randn![50]);
    let (saved, mut loaded) = (layer(WeightFormat::Q4_0)?, layer(WeightFormat::Q4_0)?);
    saved.save_safetensors(&path)?;
    loaded.load_safetensors(&path)?;
    loaded.to(Device::Cpu)?;
    assert_eq!(loaded.forward(&x), saved.forward(&x));
    assert_fails(
        layer(WeightFormat::Q8_0)?.load_safetensors(&path),
        "\"weight\" is [7, 2, 18] but should be [7, 2, 34]",
    );
    Ok(())
}

#[test]
fn sizes_that_only_run_time_knows_are_checked() -> Result<()> {
    let [two, three, four] = [2_usize, 3, 4];
    let weight = QuantizedMatrix::quantize(&ones![two, three], WeightFormat::Q8_0)?;
    assert_fails(
        catch(|| weight.linear(&ones![four], None)),
        "quantized_linear: the input's last size must be the weight's, 3",
    );
    assert_fails(catch(|| weight.linear(&ones![three], Some(&ones![four]))), "the bias must have shape [2]");
    Ok(())
}

#[test]
fn vmap_gives_each_example_its_own_product_and_gradient() -> Result<()> {
    let _settings = kernel_settings();
    let (layer, xs, rows) = (layer(WeightFormat::Q8_0)?, randn![3, 50], tensor![6, 0, 2]);
    assert_abs_diff_eq!(func::vmap(|x| layer.forward(x), &xs), layer.forward(&xs), epsilon = 1e-5);
    assert_eq!(func::vmap(|row| layer.weight.embedding(row), &rows), layer.weight.embedding(&rows));
    let jacobians = func::vmap(|x| func::jacobian(|x| layer.forward(x), x), &xs);
    assert_abs_diff_eq!(slice!(jacobians[2]), layer.weight.dequantize(), epsilon = 1e-6);
    let quantize =
        |weight: &Tensor<shape![7, 50]>| Ok(QuantizedMatrix::quantize(weight, WeightFormat::Q8_0)?.dequantize());
    assert_fails(func::vmap(quantize, &ones![2, 7, 50]), "vmap cannot batch this");
    Ok(())
}
