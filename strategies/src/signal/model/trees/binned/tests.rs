use proptest::prelude::*;

use super::{
    super::{
        float32::{Node, build_tree},
        forest::{Forest, Total},
    },
    *,
};

/// A full tree. A symmetric one takes each level's split from one number, and any other takes one for each place.
fn full_tree(depth: u32, is_symmetric: bool, numbers: &[i16]) -> Tree {
    let read = |place: usize| {
        let number = numbers[if is_symmetric { place.ilog2() as usize } else { place }];
        Ok(if place.ilog2() == depth {
            Node::Leaf { value: f64::from(numbers[place]) / 7.0, weight: 1.0 }
        } else {
            let (column, nan_goes_right) = (number.rem_euclid(2) as u32, number % 3 == 0);
            Node::Split { column, highest_left: number.into(), nan_goes_right, children: [2 * place, 2 * place + 1] }
        })
    };
    build_tree(1, read).unwrap()
}

proptest! {
    #![proptest_config(qlive_testkit::seeded(20))]
    #[test]
    fn symmetric_and_large_trees_with_many_thresholds_give_the_bits_of_a_walk(
        shapes in prop::collection::vec((0..10u32, any::<bool>(), prop::collection::vec(-2000..2000i16, 1024)), 1..11),
        rows in prop::collection::vec(prop_oneof![30 => (-2100..2100).prop_map(f64::from), 1 => Just(f64::NAN), 1 => Just(0.0)], 600),
    ) {
        let trees: Vec<Tree> = shapes.iter().map(|(depth, is_symmetric, numbers)| full_tree(*depth, *is_symmetric, numbers)).collect();
        let binned = BinnedForest::of(&trees, 2, false).unwrap();
        let mut walked = vec![0.0; 300];
        Forest::new(trees, 2, Total::Scaled { scale: 1.0, bias: 0.0 }).add_walked_outputs(&rows, &mut walked);
        for use_avx2 in [false, true] {
            let mut sums = vec![0.0; 300];
            binned.add_outputs(&rows, &mut sums, use_avx2);
            prop_assert_eq!(&sums, &walked);
        }
    }
}
