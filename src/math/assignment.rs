//! Sums and maxima over all one-to-one matchings of a few labels.

use super::{argmax, bits, log_sum_exp};

/// For each set of columns, `combine` over its matchings with the first rows.
fn over_subsets(scores: &[Vec<f64>], combine: impl Fn(f64, f64) -> f64) -> Vec<f64> {
    let mut table = vec![0.0; 1 << scores.len()];
    for set in 1..table.len() {
        let row = &scores[set.count_ones() as usize - 1];
        table[set] = bits(set).map(|column| table[set ^ 1 << column] + row[column]).fold(f64::NEG_INFINITY, &combine);
    }
    table
}

/// The column for each row that gives the largest sum of scores.
pub(crate) fn best_assignment(scores: &[Vec<f64>]) -> Vec<usize> {
    let table = over_subsets(scores, f64::max);
    let mut set = table.len() - 1;
    let mut columns = vec![0; scores.len()];
    for (row, scores) in scores.iter().enumerate().rev() {
        // From the highest column down, so that ties keep the labels as they are.
        let open: Vec<usize> = (0..scores.len()).rev().filter(|column| set >> column & 1 == 1).collect();
        columns[row] = open[argmax(open.iter().map(|&column| table[set ^ 1 << column] + scores[column]))];
        set ^= 1 << columns[row];
    }
    columns
}

/// The log of the sum, over all matchings, of the exponential of their total score.
pub(crate) fn log_permanent(scores: &[Vec<f64>]) -> f64 {
    over_subsets(scores, |a, b| log_sum_exp([a, b].into_iter()))[(1 << scores.len()) - 1]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn three_labels_match_their_six_matchings() {
        let scores = [vec![1.0, 5.0, 4.0], vec![0.0, 9.0, 1.0], vec![3.0, 2.0, 1.0]];
        assert_eq!(best_assignment(&scores), [2, 1, 0]);
        assert!((log_permanent(&scores) - log_sum_exp([11.0, 4.0, 6.0, 9.0, 6.0, 16.0].into_iter())).abs() < 1e-12);
    }
}
