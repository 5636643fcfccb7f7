//! The posterior of a population's size, on a grid.

/// The name of that quantity.
pub(crate) const POPULATION: &str = "population";

#[derive(Clone, Debug)]
pub(crate) struct Population {
    /// In increasing order, from the number of people found.
    pub sizes: Vec<f64>,
    /// The probability of each size, averaged and then under each ranked model. Any that are left off the end are 0.
    pub average: Vec<f32>,
    pub by_model: Vec<Vec<f32>>,
    /// The averaged probabilities under other equivalent sample sizes.
    pub by_ess: Vec<(f64, Vec<f32>)>,
}

impl Population {
    /// Whether one that came from a file is sound.
    pub fn suits(&self, models: usize) -> bool {
        let fits = |shares: &Vec<f32>| {
            (1..=self.sizes.len()).contains(&shares.len())
                && shares.iter().all(|&share| share >= 0.0)
                && shares.iter().sum::<f32>() > 0.5
        };
        let mut all = self.by_model.iter().chain([&self.average]).chain(self.by_ess.iter().map(|(_, shares)| shares));
        self.by_model.len() == models && self.sizes.len() > 1 && self.sizes.is_sorted() && all.all(fits)
    }
}

/// The whole numbers that each point of an increasing grid stands for.
pub(crate) fn grid_widths(points: &[f64]) -> impl Iterator<Item = f64> {
    let last = points.len() - 1;
    (0..=last).map(move |place| {
        (points[(place + 1).min(last)] - points[place.saturating_sub(1)]) / if place % last == 0 { 1.0 } else { 2.0 }
    })
}
