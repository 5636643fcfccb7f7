//! One variable's forms and coefficients.

use super::figures::{exact, significant};
use super::page::{Block, Format, Grid, Page};
use crate::answers::{Coefficient, NodeSummary};

impl NodeSummary {
    /// The forms and the coefficients. CSV holds the coefficients.
    pub fn to_format(&self, format: Format) -> String {
        self.render(format)
    }

    fn grid(&self, header: [&str; 6], figures: impl Fn(&Coefficient) -> [String; 4]) -> Grid {
        let row =
            |own: &Coefficient| [own.term.clone()].into_iter().chain(figures(own)).chain([own.scale.clone()]).collect();
        Grid { rows: self.coefficients.iter().map(row).collect(), ..Grid::new(header) }
    }
}

impl Page for NodeSummary {
    fn blocks(&self) -> Vec<Block> {
        let figures = |&Coefficient { inclusion, median, lower, upper, .. }: &Coefficient| {
            let [median, lower, upper] = [median, lower, upper].map(|figure| significant(figure, 3));
            [format!("{inclusion:.2}"), median, lower, upper]
        };
        let forms = self.forms.iter().map(|(form, share)| vec![form.clone(), format!("{share:.2}")]).collect();
        vec![
            Block::Heading(format!("The coefficients of {}", self.name)),
            Block::Table(self.grid(["Term", "P(parent)", "Median", "2.5%", "97.5%", "Change in"], figures)),
            Block::Paragraph("Each is given that the variable is a parent, with the other parents at their medians or commonest states.".into()),
            Block::Heading("Its forms".into()),
            Block::Table(Grid { rows: forms, ..Grid::new(["Form", "Probability"]) }),
        ]
    }

    fn csv(&self) -> Grid {
        self.grid(["term", "inclusion", "median", "lower", "upper", "scale"], |own| {
            [own.inclusion, own.median, own.lower, own.upper].map(exact)
        })
    }
}
