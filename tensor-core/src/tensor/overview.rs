//! The table of ops at the top of `Tensor`'s page, where rustdoc would otherwise give one long list.

/// Links to methods of `Tensor`, or with a `!` in front, to macros.
macro_rules! links {
    (! $($name:ident)*) => { concat!($("[`", stringify!($name), "!`](crate::", stringify!($name), "!) "),*) };
    ($owner:ident: $($name:ident)*) => {
        concat!($("[`", stringify!($name), "`](crate::", stringify!($owner), "::", stringify!($name), ") "),*)
    };
    ($($name:ident)*) => { links!(Tensor: $($name)*) };
}

/// Links to one family of the op table.
macro_rules! family {
    ($family:ident) => { $crate::scalar::table::$family::entries!(family) };
    ($($(#[$doc:meta])* $Op:ident: $class:ident -> $output:ident, [$name:ident $(, $others:ident)*] $operands:tt
       $definition:tt)*) => { links!($($name)*) };
}

macro_rules! rows {
    ($($title:literal: $($links:expr),*;)*) => {
        concat!("| Kind | Ops |\n|---|---|\n", $("| ", $title, " | ", $($links,)* "|\n"),*)
    };
}

macro_rules! overview {
    () => {
        rows! {
            "Making": links!(! tensor zeros ones full empty eye arange linspace logspace),
                links!(! zeros_like ones_like full_like empty_like),
                links!(meshgrid diag diag_embed scalar from_vec from_slice new_zeros new_ones new_full new_empty);
            "Random": links!(! rand randn randint randperm normal rand_like randn_like randint_like),
                links!(bernoulli multinomial);
            "Asking": links!(shape size ndim numel dtype device stride is_contiguous data_ptr item to_vec equal allclose);
            "Converting": links!(to to_dtype contiguous with_shape into_dyn as_dyn);
            "Reshaping": links!(! view reshape unflatten permute expand rearrange),
                links!(flatten squeeze squeeze_all unsqueeze t transpose movedim flip roll roll_all);
            "Parts": links!(! slice narrow diagonal split chunk unbind), links!(select unbind tril triu),
                links!(Unfold: unfold);
            "Joining": links!(! cat stack repeat pad constant_pad_nd), links!(tile), links!(AlongAxis: repeat_interleave);
            "Indices and masks": links!(IndexRead: index_select gather take_along_dim),
                links!(IndexWrite: scatter scatter_add scatter_reduce index_add index_add_scaled index_copy index_fill),
                links!(index_put masked_scatter where_cond masked_fill masked_select nonzero nan_to_num);
            "Writing": links!(! slice), links!(copy_ fill_ zero_);
            "Arithmetic": family!(arithmetic), family!(rounding), links!(! fuse);
            "Functions": family!(analytic), family!(trigonometry), family!(special);
            "Comparing": family!(logic), links!(isclose);
            "Complex": links!(complex polar to_complex real imag view_as_real view_as_complex),
                links!(conj adjoint abs angle sgn scale unscale vdot);
            "Bits": family!(bitwise);
            "Reductions": reduce::reduction_links!();
            "Statistics": links!(median kthvalue quantile quantiles cov bincount histc),
                links!(unique unique_consecutive searchsorted bucketize);
            "Along an axis": along::along_links!(), links!(! topk);
            "Products": matmul::product_links!(), links!(AlongAxis: cross cosine_similarity), links!(! einsum);
            "Activations": family!(activation), family!(piecewise), links!(glu prelu);
            "Convolution": links!(conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d),
                links!(unfold2d fold2d);
            "Pooling": links!(max_pool1d max_pool2d max_pool3d avg_pool1d avg_pool2d avg_pool3d),
                links!(adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d),
                links!(adaptive_avg_pool1d adaptive_avg_pool2d adaptive_avg_pool3d);
            "Layers": links!(linear embedding embedding_bag one_hot dropout),
                links!(layer_norm rms_norm group_norm batch_norm),
                links!(scaled_dot_product_attention grouped_query_attention rotary_embedding);
            "Losses": links!(cross_entropy nll_loss binary_cross_entropy_with_logits),
                links!(mse_loss l1_loss smooth_l1_loss huber_loss),
                links!(binary_cross_entropy kl_div triplet_margin_loss cosine_embedding_loss);
            "Gradients": links!(backward backward_with grad zero_grad requires_grad with_requires_grad retain_grad),
                links!(detach data_mut is_leaf grad_fn);
        }
    };
}
