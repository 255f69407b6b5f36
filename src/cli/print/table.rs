//! Columns of text.

use std::fmt::{self, Display};

use super::plain;

pub struct Table {
    /// The columns before this are text, and the rest figures.
    first_figure: usize,
    rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(text: &[&str], figures: &[&str]) -> Self {
        let headings = text.iter().chain(figures).map(|heading| plain(heading.to_uppercase()));
        Self { first_figure: text.len(), rows: vec![headings.collect()] }
    }

    pub fn add(&mut self, cells: impl IntoIterator<Item = String>) {
        self.rows.push(cells.into_iter().map(plain).collect());
    }
}

impl Display for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // One long name should not push every row apart.
        const WIDEST: usize = 100;
        let width = |column| {
            let widths = self.rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.chars().count());
            widths.max().unwrap_or(0).min(WIDEST)
        };
        let widths: Vec<usize> = (0..self.rows[0].len()).map(width).collect();
        for row in &self.rows {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                if column < self.first_figure { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            });
            writeln!(formatter, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}
