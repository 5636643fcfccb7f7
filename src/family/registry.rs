//! One thread's numbering of the families that it has met, so that inner loops pass
//! integers around and take no locks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::scorer::{Neighbourhood, Scorer};
use crate::graph::{Family, NodeSet};

/// The memory that one registry may keep alive after the shared cache has let go of it.
const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct FamilyRegistry {
    families: Vec<Family>,
    neighbourhoods: Vec<Option<Arc<Neighbourhood>>>,
    numbers: FxHashMap<Family, u32>,
    held: usize,
    /// The cost of all that the scorer has been asked, whatever the shared cache held.
    pub work: f64,
}

impl FamilyRegistry {
    pub fn len(&self) -> usize {
        self.families.len()
    }

    #[inline]
    pub fn number(&mut self, child: usize, parents: NodeSet) -> u32 {
        *self.numbers.entry((child, parents)).or_insert_with_key(|family| {
            self.families.push(family.clone());
            self.neighbourhoods.push(None);
            self.families.len() as u32 - 1
        })
    }

    #[inline]
    pub fn toggled(&mut self, number: u32, node: usize) -> u32 {
        let (child, parents) = self.family(number);
        self.number(*child, parents.toggled(node))
    }

    #[inline]
    pub fn family(&self, number: u32) -> &Family {
        &self.families[number as usize]
    }

    #[inline]
    pub fn parents(&self, number: u32) -> &NodeSet {
        &self.family(number).1
    }

    pub fn graph(&self, numbers: &[u32]) -> Vec<NodeSet> {
        numbers.iter().map(|&number| self.parents(number).clone()).collect()
    }

    #[inline]
    pub fn neighbourhood(&mut self, scorer: &dyn Scorer, number: u32) -> &Neighbourhood {
        if self.neighbourhoods[number as usize].is_none() {
            self.fetch(scorer, number);
        }
        self.neighbourhoods[number as usize].as_deref().expect("just fetched")
    }

    /// A family's weight, with no pass over the table for its neighbours.
    pub fn log_weight(&self, scorer: &dyn Scorer, number: u32) -> f64 {
        let (child, parents) = self.family(number);
        self.neighbourhoods[number as usize]
            .as_ref()
            .map_or_else(|| scorer.log_weight(*child, parents), |near| near.log_weight)
    }

    #[cold]
    fn fetch(&mut self, scorer: &dyn Scorer, number: u32) {
        if self.held * 8 * scorer.nodes() > MOST_BYTES {
            self.forget_scores();
        }
        let (child, parents) = self.family(number);
        let near = scorer.neighbourhood(*child, parents);
        self.held += 1;
        self.work += near.cost;
        self.neighbourhoods[number as usize] = Some(near);
    }

    pub fn forget_scores(&mut self) {
        self.neighbourhoods.fill(None);
        self.held = 0;
    }
}
