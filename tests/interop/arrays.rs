use ndarray::{Array, Array2, Array3, ArrayD, Axis, s};
use tenshape::{ErrorKind, Result, prelude::*};

type Cube = Tensor<shape![usize, usize, usize], i64>;

/// Owned arrays that are transposed, sliced, flipped, offset or empty.
fn arrangements() -> Vec<Array3<i64>> {
    let whole = || Array::from_iter(0..140).into_shape_with_order((4, 5, 7)).unwrap();
    vec![
        whole(),
        whole().reversed_axes(),
        whole().slice_move(s![1..3, .., ..]).permuted_axes([1, 2, 0]),
        whole().slice_move(s![..;-1, .., ..;-1]),
        whole().slice_move(s![1.., 1..;2, 1..;-3]).permuted_axes([2, 0, 1]),
        whole().slice_move(s![.., 2..3, 6..]),
        whole().slice_move(s![3.., 4.., 6..]),
        whole().slice_move(s![.., 2..2, ..]),
        whole().index_axis_move(Axis(2), 3).insert_axis(Axis(0)),
        Array::from_iter(0..29).slice_move(s![5..]).into_shape_with_order((2, 3, 4)).unwrap(),
    ]
}

#[test]
fn owned_arrays_move_in_and_out_with_their_values() -> Result<()> {
    for (array, expected) in arrangements().into_iter().zip(arrangements()) {
        let (address, values) = (array.as_ptr(), Vec::from_iter(array.iter().copied()));
        assert_eq!(Cube::try_from(array.view())?.to_vec(), values);
        let mut x = Cube::from_ndarray(array)?;
        assert_eq!((x.size(), x.to_vec()), (expected.shape(), values));
        assert_eq!((&x + 1).as_ndarray()?, &expected + 1);
        assert_eq!(x.as_ndarray()?, expected);

        x.as_ndarray_mut()?.mapv_inplace(|value| value * 2);
        let back = x.into_ndarray()?;
        assert_eq!(back, expected * 2);
        assert!(back.is_empty() || back.as_ptr() == address, "strides {:?}", back.strides());
    }
    Ok(())
}

#[test]
fn large_results_move_out_with_no_copy() -> Result<()> {
    for rows in [100, 6000] {
        let x = ones![rows, 100, dtype = f64].t();
        let address = x.data_ptr();
        let mut array = x.into_ndarray()?;
        assert_eq!((array.as_ptr(), array.sum()), (address, rows as f64 * 100.0));
        // The vector must be one that can grow and be freed.
        array.push_column(Array::zeros(100).view()).unwrap();
        assert_eq!(Tensor::<shape![100, usize], f64>::from_ndarray(array)?.sum().item(), rows as f64 * 100.0);
    }
    Ok(())
}

#[test]
fn views_of_tensors_keep_their_values() -> Result<()> {
    let views: [fn(DynTensor) -> Result<DynTensor>; 6] = [
        |x| x.flip(&[0, 1]),
        |x| x.narrow(1, 3, 40),
        |x| x.narrow(0, 7, 2)?.t(),
        |x| x.diagonal(2, 0, 1),
        |x| x.select(0, 1)?.select(0, 2),
        |x| x.select(1, 1)?.expand(&[3, -1]),
    ];
    for view in views {
        let make = || view((view!(arange!(0, 5000), 100, 50) + 1).into_dyn());
        let (x, values) = (make()?, make()?.to_vec::<i64>()?);
        let expected = ArrayD::from_shape_vec(x.size(), values).unwrap();
        assert_eq!(x.as_ndarray::<i64>()?, expected);
        assert_eq!(make()?.as_ndarray_mut::<i64>()?, expected);
        assert_eq!(x.into_ndarray::<i64>()?, expected);
    }
    Ok(())
}

#[test]
fn writes_through_ndarray_change_one_element_of_one_tensor() -> Result<()> {
    let mut x = Tensor::<shape![2, 2]>::from_ndarray(Array2::ones((2, 2)))?;
    let (clone, mut expanded) = (x.clone(), expand!(ones![1, 2], 2, 2));
    x.as_ndarray_mut()?[[0, 1]] = 5.0;
    expanded.as_ndarray_mut()?[[0, 1]] = 5.0;
    clone.clone().into_ndarray()?.fill(9.0);
    assert_eq!(clone, ones![2, 2]);
    assert_eq!([x.to_vec(), expanded.to_vec()], [[1.0, 5.0, 1.0, 1.0]; 2]);
    Ok(())
}

#[test]
fn broadcast_views_are_copied_in_full() -> Result<()> {
    let row = ndarray::array![true, false];
    assert_eq!(DynTensor::try_from(row.broadcast((2, 2)).unwrap())?.to_vec::<bool>()?, [true, false, true, false]);
    assert_eq!(DynTensor::try_from(row.broadcast((1 << 60, 2)).unwrap()).unwrap_err().kind(), ErrorKind::OutOfMemory);
    Ok(())
}

#[test]
fn mistakes_are_errors() {
    let error = Tensor::<shape![3, 2]>::from_ndarray(Array2::ones((2, 3))).unwrap_err();
    assert_eq!(error.to_string(), "from_ndarray: expected shape [3, 2], found [2, 3]");
    assert_eq!(Tensor::<shape![6]>::try_from(Array2::ones((2, 3)).view()).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(DynTensor::from_ndarray(ArrayD::<f32>::ones(vec![1; 9])).unwrap_err().kind(), ErrorKind::Shape);
    assert_eq!(ones![2].as_dyn().as_ndarray::<f64>().unwrap_err().kind(), ErrorKind::DType);

    let mut tracked = ones![2, requires_grad = true];
    assert!(tracked.as_ndarray().unwrap_err().to_string().contains("detach"));
    assert_eq!(tracked.as_ndarray_mut().unwrap_err().kind(), ErrorKind::Autograd);
    assert_eq!(tracked.into_ndarray().unwrap_err().kind(), ErrorKind::Autograd);
}

#[test]
fn complex_arrays_come_and_go() -> tenshape::Result<()> {
    let array = ndarray::array![Complex::new(1.0_f32, 2.0), Complex::new(3.0, 4.0)];
    let (expected, address) = (array.clone(), array.as_ptr());
    let back = Tensor::<shape![2], Complex<f32>>::from_ndarray(array)?.into_ndarray()?;
    assert_eq!((&back, back.as_ptr()), (&expected, address));
    // The vector that this view is the only owner of has another type.
    let parts = Tensor::<shape![2], Complex<f32>>::from_ndarray(back)?.view_as_real();
    assert_eq!(parts.into_ndarray()?, ndarray::array![[1.0, 2.0], [3.0, 4.0]]);
    Ok(())
}
