//! Finds the moves that many series have in common.

/// Components converge slowly only where they explain nearly equal variance, and then it matters little which is taken.
const ITERATIONS: usize = 40;
/// A vector that shrinks by this factor when the earlier components are taken out lies within them.
const DEPENDENT: f64 = 1e-9;

/// Up to `count` orthonormal series that explain the most of `series`, strongest first. Each series has `days` values.
pub(super) fn principal_components(series: &[Vec<f64>], days: usize, count: usize) -> Vec<Vec<f64>> {
    // There are usually far fewer days than instruments, so the matrix is that of the days.
    let products = products_of_days(series, days);
    // Any start will do that is not orthogonal to the answer. A fixed one gives the same answer every time.
    let start = |component: usize| (1..=days).map(|day| libm::sin((day * (day + component)) as f64)).collect();
    let mut components: Vec<Vec<f64>> = (0..count).map(start).collect();
    for _ in 0..ITERATIONS {
        let multiplied = components.iter().map(|component| products.iter().map(|row| dot(row, component)).collect());
        components = orthonormal(multiplied);
    }
    components
}

fn products_of_days(series: &[Vec<f64>], days: usize) -> Vec<Vec<f64>> {
    let mut products: Vec<Vec<f64>> = (1..=days).map(|length| vec![0.0; length]).collect();
    for values in series {
        for (row, &value) in products.iter_mut().zip(values) {
            add_multiple(row, value, values);
        }
    }
    // The matrix is symmetric, so only its lower half was summed.
    (0..days).map(|row| (0..days).map(|column| products[row.max(column)][row.min(column)]).collect()).collect()
}

fn orthonormal(vectors: impl Iterator<Item = Vec<f64>>) -> Vec<Vec<f64>> {
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for mut vector in vectors {
        let length_before = dot(&vector, &vector).sqrt();
        for earlier in &basis {
            let overlap = dot(&vector, earlier);
            add_multiple(&mut vector, -overlap, earlier);
        }
        let length = dot(&vector, &vector).sqrt();
        if length > DEPENDENT * length_before {
            basis.push(vector.iter().map(|value| value / length).collect());
        }
    }
    basis
}

pub(super) fn dot(one: &[f64], other: &[f64]) -> f64 {
    one.iter().zip(other).map(|(one, other)| one * other).sum()
}

pub(super) fn add_multiple(sums: &mut [f64], multiple: f64, values: &[f64]) {
    for (sum, value) in sums.iter_mut().zip(values) {
        *sum += multiple * value;
    }
}
