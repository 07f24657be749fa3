//! Mistakes that must not compile, and what rustc says of them.
//!
//! Each `name.rs` holds one mistake and `name.stderr` its error. `name_twin.rs` is the same program put right, and runs
//! as a test of this binary. To rewrite the errors, run `TRYBUILD=overwrite cargo test --test ui`, and read them.

mod standard;

use std::{fs, path::PathBuf};

macro_rules! twins {
    ($($(#[$feature:meta])? $twin:ident)*) => {
        $($(#[$feature])? mod $twin;)*

        const TWINS: &[&str] = &[$(stringify!($twin)),*];

        /// Those whose features are on.
        const BUILT: &[&str] = &[$($(#[$feature])? stringify!($twin)),*];

        mod runs {$(
            $(#[$feature])?
            #[test]
            fn $twin() {
                super::$twin::main();
            }
        )*}
    };
}

twins! {
    annotation_wrong_twin annotation_wrong_creation_twin annotation_wrong_name_twin annotation_wrong_product_twin
    axis_in_long_chain_twin axis_keepdim_twin axis_list_not_a_macro_twin axis_max_twin axis_reduce_twin
    axis_select_scalar_twin axis_softmax_twin axis_t_of_rank_three_twin axis_transpose_twin axis_twice_twin
    axis_unsqueeze_twin axis_unsqueeze_rank_eight_twin
    name_missing_twin name_repeated_twin name_repeated_in_macro_twin name_missing_in_macro_twin
    name_missing_in_generic_twin name_listed_twice_twin name_left_out_twin name_as_value_twin name_two_for_one_twin
    name_one_for_two_twin rank_wrong_last_size_twin rank_needs_ends_with_twin rank_needs_flatten_twin
    rank_spread_twin habit_max_of_axis_twin habit_axis_argument_twin habit_squeeze_twin habit_gather_twin
    habit_reshape_twin habit_view_of_reference_twin habit_float_twin habit_brackets_twin habit_size_of_axis_twin
    habit_comparison_twin habit_tuple_of_tensors_twin habit_list_of_axes_twin dtype_integer_atan2_twin
    // rustc spells out the path of `Backward` once `fft` has an item of that name.
    #[cfg(feature = "fft")] backward_many_twin
    backward_with_shape_twin broadcast_clamp_twin broadcast_every_axis_twin
    broadcast_method_twin broadcast_name_and_number_twin broadcast_normal_twin broadcast_operator_twin
    broadcast_swapped_names_twin broadcast_where_twin cat_axis_twin cat_dtypes_twin cat_list_axis_twin
    complex_loss_twin complex_max_twin complex_of_halves_twin complex_pairs_twin complex_relu_twin complex_times_real_twin
    cat_other_axis_twin cat_third_twin cdist_widths_twin chunk_uneven_twin compare_shapes_twin
    create_backward_range_twin create_integer_gradient_twin create_negative_size_twin create_random_integers_twin
    create_rank_nine_twin create_size_of_wrong_type_twin create_unknown_dtype_twin create_unknown_option_twin diagonal_same_axis_twin
    cosine_similarity_widths_twin cov_rank_twin cross_not_three_twin diag_oblong_twin dtype_float_bits_twin
    meshgrid_matrix_twin nn_prelu_channels_twin searchsorted_rows_twin tensordot_sizes_twin
    dot_lengths_twin dtype_bool_for_mask_twin dtype_clamp_floats_twin dtype_float_scalar_twin dtype_float_scalar_left_twin
    dtype_integer_division_twin dtype_integer_division_by_float_twin dtype_integer_mean_twin dtype_mixed_twin
    dtype_mixed_matmul_twin einsum_diagonal_twin einsum_many_lines_twin einsum_names_twin einsum_operand_count_twin
    einsum_rank_twin einsum_sizes_twin einsum_unknown_output_twin expand_new_minus_one_twin expand_not_one_twin
    #[cfg(feature = "fft")] fft_axis_twin #[cfg(feature = "fft")] fft_bins_twin #[cfg(feature = "fft")] fft_lengths_twin
    #[cfg(feature = "fft")] fft_optional_length_twin #[cfg(feature = "fft")] fft_real_of_complex_twin
    #[cfg(feature = "fft")] fft_frames_of_scalar_twin #[cfg(feature = "fft")] fft_spectrogram_vector_twin
    flatten_backwards_twin fuse_broadcast_twin fuse_dtypes_twin fuse_function_twin fuse_inner_sum_twin
    fuse_integer_exp_twin fuse_matmul_twin fuse_target_grows_twin
    gather_too_large_twin generic_flatten_twin generic_matmul_twin generic_method_twin
    generic_needs_float_twin generic_rank_needs_axis_twin generic_two_sizes_twin
    in_place_grows_twin in_place_method_grows_twin in_place_transpose_twin index_select_floats_twin
    index_select_matrix_twin index_select_same_shape_twin item_many_twin literal_bools_and_numbers_twin
    literal_ragged_twin literal_uneven_depth_twin literal_usize_elements_twin mask_not_bool_twin matmul_batches_twin
    matmul_inner_twin matmul_names_twin matmul_not_borrowed_twin matmul_rank_eight_twin matmul_scalar_twin
    matmul_vocabulary_twin mm_rank_twin narrow_past_end_twin operand_not_a_tensor_twin out_shape_twin
    pad_crops_too_much_twin permute_too_few_twin permute_twice_twin rearrange_given_differs_twin
    rearrange_lost_axis_twin rearrange_missing_size_twin rearrange_not_one_twin rearrange_rank_twin
    rearrange_uneven_twin repeat_too_few_twin reshape_count_twin scatter_small_source_twin shape_negative_size_twin
    shaped_no_bound_twin size_closure_uninferred_twin
    shaped_option_twin size_cat_factor_twin size_cat_forgotten_twin size_cat_names_twin size_cat_order_twin
    size_chunk_count_twin size_floor_no_division_twin size_layer_input_twin size_layer_width_twin
    size_negative_literals_twin size_negative_value_twin size_not_a_dim_twin size_remainder_twin
    size_result_of_caller_twin size_slice_shorter_twin size_uneven_constant_twin size_uneven_literals_twin
    size_uneven_value_twin size_view_cancelled_twin size_view_heads_twin size_window_rounds_down_twin size_zero_divisor_twin
    slice_assign_dtype_twin slice_assign_shape_twin slice_by_tensor_twin slice_index_twin slice_negative_index_twin
    slice_python_colon_twin slice_range_twin slice_range_backwards_twin slice_step_twin slice_too_many_twin
    slice_update_shape_twin split_axis_twin split_sum_twin squeeze_not_one_twin stack_axis_twin stack_shapes_twin
    topk_too_many_twin tril_vector_twin unflatten_count_twin view_count_twin view_heads_uneven_twin view_large_twin
    view_minus_one_beside_zero_twin view_minus_one_uneven_twin view_not_a_tensor_twin view_two_minus_ones_twin
    view_wrong_name_twin index_select_mask_twin literal_array_twin
    slice_mask_size_twin slice_tensors_differ_twin slice_tensor_assign_shape_twin slice_tensor_rank_nine_twin
    index_put_too_many_twin index_copy_source_twin index_fill_value_twin take_along_dim_rank_twin
    unbind_unfixed_twin nn_bag_of_vector_twin create_normal_without_sizes_twin create_randint_float_twin
    nn_attention_mask_twin nn_attention_widths_twin nn_batch_norm_channels_twin nn_conv_channels_twin
    nn_adaptive_pool_length_twin nn_adaptive_pool_rank_twin nn_batch_norm_volumes_twin
    nn_conv_transpose_channels_twin nn_conv_transpose_output_padding_twin nn_fold_windows_twin
    nn_interpolate_axes_twin nn_interpolate_integers_twin nn_interpolate_bare_factor_twin
    nn_grid_sample_points_twin nn_affine_grid_matrices_twin nn_pixel_shuffle_channels_twin
    nn_pixel_unshuffle_width_twin nn_instance_norm_channels_twin
    nn_conv_kernel_too_large_twin nn_field_not_a_module_twin nn_layers_do_not_fit_twin nn_loss_dtype_twin
    nn_loss_float_labels_twin nn_loss_labels_twin nn_norm_width_twin nn_pool_generic_size_twin
    nn_grouped_attention_values_twin nn_grouped_attention_widths_twin nn_rotary_positions_twin
    nn_ctc_targets_twin
    func_batch_sizes_twin func_jacobian_rank_twin func_scalar_batch_twin func_vector_loss_twin
    nn_default_unfixed_twin nn_group_norm_channels_twin nn_unknown_field_option_twin
    #[cfg(feature = "linalg")] linalg_halves_twin #[cfg(feature = "linalg")] linalg_least_squares_twin
    #[cfg(feature = "linalg")] linalg_oblong_twin #[cfg(feature = "linalg")] linalg_system_twin
    #[cfg(feature = "linalg")] linalg_triangular_vector_twin #[cfg(feature = "linalg")] linalg_vector_twin
}

fn folder() -> PathBuf {
    PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("tests/ui")
}

fn mistakes() -> impl Iterator<Item = &'static str> {
    TWINS.iter().map(|twin| twin.strip_suffix("_twin").expect("a twin's name ends in `_twin`"))
}

#[test]
fn each_mistake_gives_its_recorded_error() {
    let cases = trybuild::TestCases::new();
    for name in BUILT.iter().filter_map(|twin| twin.strip_suffix("_twin")) {
        cases.compile_fail(format!("tests/ui/{name}.rs"));
    }
}

#[test]
fn each_file_belongs_to_a_mistake_with_a_twin() {
    for entry in fs::read_dir(folder()).unwrap() {
        let path = entry.unwrap().path();
        let stem = path.file_stem().unwrap().to_str().unwrap();
        let listed = mistakes().chain(TWINS.iter().copied()).chain(["main", "standard"]).any(|name| name == stem);
        assert!(listed, "{} is not listed in `twins!`", path.display());
    }
}
