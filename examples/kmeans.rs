//! Clusters points by k-means, starting from k-means++. The number of points is known only at run time.

use tenshape::prelude::*;

dims!(Points, Clusters);

/// Draws each centre from the points, favouring those that are far from the centres so far.
fn spread_centres<D: Dim>(points: &Tensor<shape![Points, D]>, clusters: Clusters) -> Tensor<shape![Clusters, D]> {
    let (count, width) = points.shape();
    let mut centres = points.new_zeros(size![clusters, width]);
    let mut weights = points.new_ones(size![count]);
    for next in 0..clusters.size() {
        let chosen = points.index_select_dims(axes![Points], &weights.multinomial(dim![1], false));
        slice!(centres[next] = chosen);
        weights = points.cdist(&slice!(centres[..=next])).amin_dim::<1>().square();
    }
    centres
}

/// Moves each centre to the mean of the points that are nearest to it, until none moves.
fn cluster<D: Dim>(points: &Tensor<shape![Points, D]>, clusters: Clusters) -> Tensor<shape![Clusters, D]> {
    let mut centres = spread_centres(points, clusters);
    for step in 0..100 {
        let (distances, nearest) = points.cdist(&centres).min_dims(axes![Clusters]);
        println!("step {step}  mean distance {:.4}", distances.mean().item());

        let sums = zeros_like!(centres).index_add_dims(axes![Clusters], &nearest, points);
        let counts = nearest.one_hot(clusters).sum_dims(axes![Points]).unsqueeze::<1>();
        // A centre with no points stays where it is.
        let means = counts.gt(0).where_cond(sums / counts.to_dtype::<f32>(), &centres);
        if means == centres {
            break;
        }
        centres = means;
    }
    centres
}

fn main() {
    manual_seed(0);
    let device = if cuda::is_available() { Device::Cuda(0) } else { Device::Cpu };
    let truth = tensor![[0.0, 0.0], [8.0, 8.0], [-8.0, 8.0], [0.0, -9.0], device = device];
    let sources = randint!(4, [Points(1000)], device = device);
    let points = normal!(truth.index_select::<0>(&sources), 0.5);

    let centres = cluster(&points, Clusters(4));
    let miss = truth.cdist(&centres).amin_dims(axes![Clusters]).max().item();
    println!("{centres}\nevery true centre is within {miss:.3} of one of these");
    assert!(miss < 0.2, "a cluster was not found");
}

#[test]
fn finds_the_clusters() {
    main();
}
