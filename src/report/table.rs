//! Tables without borders, wrapped to the terminal.

use comfy_table::{ColumnConstraint, Width, presets};
use console::{measure_text_width, style};

use super::terminal;

const GAP: u16 = 2;
/// A column no wider than this is wrapped only to keep a word whole.
const NARROW: usize = 16;
/// A column that is wrapped reads badly when narrower than this.
const READABLE: usize = 22;

pub struct Table {
    rows: Vec<Vec<String>>,
    widths: Vec<usize>,
}

impl Table {
    pub fn new<S: ToString>(header: impl IntoIterator<Item = S>) -> Self {
        let header = header.into_iter().map(|title| style(title.to_string()).dim().to_string());
        let header: Vec<_> = header.collect();
        let widths = header.iter().map(|title| measure_text_width(title)).collect();
        Self { rows: vec![header], widths }
    }

    pub fn row(&mut self, cells: impl IntoIterator<Item = String>) {
        let row: Vec<_> = cells.into_iter().collect();
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = measure_text_width(cell).max(*width);
        }
        self.rows.push(row);
    }

    /// Whether no row would have to be wrapped.
    pub fn fits(&self) -> bool {
        excess(&self.widths) == 0
    }

    /// Whether it fits once this one column is wrapped, and stays readable.
    pub fn fits_wrapping(&self, column: usize) -> bool {
        let mut widths = self.widths.clone();
        widths[column] = widths[column].min(READABLE);
        excess(&widths) == 0
    }

    pub fn render(self) -> String {
        let widths = if self.fits() { self.widths.clone() } else { self.squeezed() };
        self.render_at(widths)
    }

    /// Each row on one line, however long.
    pub fn render_whole(self) -> String {
        let widths = self.widths.clone();
        self.render_at(widths)
    }

    fn render_at(self, widths: Vec<usize>) -> String {
        let mut table = comfy_table::Table::new();
        table.load_style(presets::NOTHING);
        table.add_rows(self.rows);
        for (column, width) in table.column_iter_mut().zip(widths) {
            let width = u16::try_from(width).unwrap_or(u16::MAX).saturating_add(GAP);
            column.set_padding((0, GAP));
            column.set_constraint(ColumnConstraint::Absolute(Width::Fixed(width)));
        }
        table.trim_fmt() + "\n"
    }

    /// Widths that fit. A word, such as a cell's name, is broken only when nothing else will do.
    fn squeezed(&self) -> Vec<usize> {
        let most = terminal::width();
        let mut widths: Vec<_> = self.widths.iter().map(|width| most.min(*width)).collect();
        let longest_word = |column: usize| {
            let cells = self.rows.iter().filter_map(|row| row.get(column));
            cells.flat_map(|cell| cell.split(' ')).map(measure_text_width).fold(1, usize::max)
        };
        let words: Vec<_> = (0..widths.len()).map(longest_word).collect();
        for _ in 0..excess(&widths) {
            let spare = |at: &usize| {
                [words[*at].max(NARROW), words[*at], 0].map(|kept| widths[*at].saturating_sub(kept))
            };
            if let Some(column) = (0..widths.len()).max_by_key(spare) {
                widths[column] -= 1;
            }
        }
        widths
    }
}

/// By how many columns a table would be wider than the terminal.
fn excess(widths: &[usize]) -> usize {
    let gaps = usize::from(GAP) * widths.len().saturating_sub(1);
    (widths.iter().sum::<usize>() + gaps).saturating_sub(terminal::width())
}
