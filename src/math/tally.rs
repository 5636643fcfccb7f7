//! Weighted counts of small numbers.

const LANES: usize = 4;

/// The summed weight of the rows in each cell below `bound`.
pub(crate) fn tally<Cell: Copy + Into<u32>>(cells: &[Cell], weights: &[u64], bound: usize) -> Vec<u64> {
    // Neighbouring rows often share a cell; separate tallies keep their additions independent.
    let mut tallies = vec![[0u64; LANES]; bound];
    let ((cells, last_cells), (weights, last_weights)) = (cells.as_chunks::<LANES>(), weights.as_chunks::<LANES>());
    for (cells, weights) in cells.iter().zip(weights) {
        (0..LANES).for_each(|lane| tallies[cells[lane].into() as usize][lane] += weights[lane]);
    }
    last_cells.iter().zip(last_weights).for_each(|(&cell, weight)| tallies[cell.into() as usize][0] += weight);
    tallies.iter().map(|lanes| lanes.iter().sum()).collect()
}
