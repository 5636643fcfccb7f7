//! Whether a column of labels is a category, or dates, names or prose.

use rustc_hash::FxHashMap;

use super::cell::label;
use super::codes::is_named_as_id;
use super::column::{OpenColumn, Reading};
use super::dates::is_date;
use super::description::Kind;
use super::labels::{case_key, natural_order};
use super::typed::Typed;
use super::variable::{MOST_STATES, Variable};

impl OpenColumn<'_> {
    pub(super) fn textual(&self) -> Reading {
        let mut spellings: FxHashMap<String, Vec<usize>> = FxHashMap::default();
        self.present.iter().for_each(|&code| spellings.entry(case_key(self.raw.label(code))).or_default().push(code));
        let (distinct, rows) = (spellings.len(), self.weight() as usize);
        let most_are =
            |test: fn(&str) -> bool| 10 * self.labels().filter(|label| test(label)).count() >= 8 * self.present.len();
        let is_prose = most_are(|label| label.split(' ').count() >= 3);
        let is_remark =
            is_prose && most_are(|label| label.ends_with('.')) && 2 * self.weight() < self.totals.iter().sum();
        let hardly_repeats =
            (distinct >= 8 && 2 * distinct > rows) || (distinct > 30 && rows < 8 * distinct) || distinct > 1000;
        let (kind, reason) = match (distinct, &self.raw.typed) {
            (0, _) => (Kind::Empty, "no values"),
            (1, _) => (Kind::Constant, "one value"),
            (_, Typed::Date) => (Kind::Date, "its type"),
            (_, Typed::Nested) => (Kind::Text, "bytes, lists or records"),
            (_, Typed::Category { is_ordered: true, .. }) => (Kind::Ordinal, "its type"),
            (_, Typed::Category { .. }) if 2 * distinct <= rows && distinct <= 1000 => (Kind::Category, "its type"),
            _ if most_are(is_date) => (Kind::Date, "its labels are dates"),
            _ if is_remark
                || (hardly_repeats && !most_are(|label| !label.contains(' '))) && !is_named_as_id(self.name) =>
            {
                (Kind::Text, "phrases that hardly repeat")
            }
            _ if hardly_repeats => (Kind::Identifier, "labels that hardly repeat"),
            _ => (Kind::Category, "labels that repeat"),
        };
        if distinct == 0
            || distinct > MOST_STATES
            || (![Kind::Category, Kind::Ordinal].contains(&kind) && !self.wishes.keep)
        {
            return Reading::new(kind, distinct, None).because(reason);
        }
        // The commonest spelling names a state.
        let spelt = |codes: Vec<usize>| {
            let mut weights = std::collections::BTreeMap::<&str, u64>::new();
            codes.iter().for_each(|&code| *weights.entry(self.raw.label(code)).or_default() += self.totals[code]);
            let mut labels: Vec<&str> = weights.keys().rev().copied().collect();
            labels.sort_by_key(|label| std::cmp::Reverse(weights[label]));
            labels.into_iter().map(str::to_owned).collect()
        };
        let mut states: Vec<Vec<String>> = spellings.into_values().map(spelt).collect();
        states.sort_by(|a, b| natural_order(&a[0], &b[0]));
        if let Typed::Category { states: declared, .. } = &self.raw.typed {
            let places = FxHashMap::from_iter(declared.iter().map(|state| label(state)).zip(0..));
            states.sort_by_key(|spellings| places.get(spellings[0].as_str()).copied().unwrap_or(usize::MAX));
        }
        let variable = Variable::new(self.name, states.iter().map(|spellings| &spellings[0]));
        states.retain(|spellings| spellings.len() > 1);
        let kind = if kind == Kind::Ordinal { kind } else { Kind::Category };
        Reading { merged: states, ..Reading::new(kind, distinct, Some(variable)).because(reason) }
    }
}
