//! The price file, for responses that the client's own totals do not cover.

use std::collections::BTreeMap;
use std::path::Path;

use csv::StringRecord;
use foldhash::HashMap;

use super::history::Response;
use crate::claude_code::{sheet, vocabulary};
use crate::facts::MINUTE;

const RATES: [&str; 5] = ["input", "output", "cache_read", "cache_write_5m", "cache_write_1h"];

pub struct Prices {
    /// By model, then by whether it is the fast mode's and by the least prompt that it holds for.
    rows: HashMap<String, BTreeMap<(bool, u64), [f64; 5]>>,
    /// When the file was saved, in minutes; 0 for the built-in one.
    pub(super) edition: u64,
}

impl Prices {
    pub const BUILT_IN: &str = include_str!("prices.csv");

    pub fn load(file: Option<&Path>) -> Result<Self, String> {
        let Some(file) = file else { return Self::parse(Self::BUILT_IN) };
        let text = std::fs::read_to_string(file).map_err(|error| error.to_string());
        let prices =
            text.and_then(|text| Self::parse(&text)).map_err(|cause| format!("{}: {cause}", file.display()))?;
        let saved = file.metadata().and_then(|file| file.modified()).ok().and_then(|time| time.try_into().ok());
        let minutes = saved.map_or(0, |time: jiff::Timestamp| time.as_millisecond() / MINUTE);
        Ok(Self { edition: minutes.max(1) as u64, ..prices })
    }

    fn parse(text: &str) -> Result<Self, String> {
        let is_header = |row: &StringRecord| column(row, "model").is_some() && column(row, RATES[0]).is_some();
        let table = sheet::below(text, |row| is_header(row).then(|| row.clone()));
        let (header, rows) = table.ok_or_else(|| format!("no row has the headings model, {}", RATES.join(", ")))?;
        if let Some(name) = RATES.iter().find(|name| column(&header, name).is_none()) {
            return Err(format!("it has no column {name}"));
        }
        let mut prices = Self { rows: HashMap::default(), edition: 0 };
        let is_data = |row: &StringRecord| {
            row.iter().find(|cell| !cell.is_empty()).is_some_and(|first| !first.starts_with('#')) && !is_header(row)
        };
        for (line, row) in rows.filter(|(_, row)| is_data(row)) {
            prices.add(&header, &row).map_err(|cause| format!("line {line}: {cause}"))?;
        }
        if prices.rows.is_empty() { Err("it has no prices".into()) } else { Ok(prices) }
    }

    fn add(&mut self, header: &StringRecord, row: &StringRecord) -> Result<(), String> {
        if row.iter().skip(header.len()).any(|cell| !cell.is_empty()) {
            return Err("it has more cells than there are headings".into());
        }
        let cell = |name| column(header, name).and_then(|place| row.get(place)).unwrap_or_default();
        let mut rates = [0.0; RATES.len()];
        for (rate, name) in rates.iter_mut().zip(RATES) {
            // No price is in the thousands, so a comma is a decimal one.
            let number = cell(name).trim_matches(['$', ' ', '\u{a0}']).replace(',', ".").parse().ok();
            *rate = number
                .filter(|rate| (0.0..1000.0).contains(rate))
                .ok_or_else(|| format!("{name} is {:?}; write USD per million tokens, such as 1.25", cell(name)))?;
        }
        let least_prompt = match cell("prompt_above") {
            "" => 0,
            text => text.parse().map(|above: u32| u64::from(above) + 1).map_err(|_| {
                format!("prompt_above is {text:?}; write a number of tokens in digits alone, such as 100000")
            })?,
        };
        let is_fast = match cell("speed").to_lowercase().as_str() {
            "" | "standard" => false,
            "fast" => true,
            other => return Err(format!("speed is {other:?}; write fast, or nothing")),
        };
        if cell("model").is_empty() {
            return Err("it names no model".into());
        }
        let model = vocabulary::model(&cell("model").to_lowercase()).to_owned();
        match self.rows.entry(model.clone()).or_default().insert((is_fast, least_prompt), rates) {
            Some(earlier) if earlier != rates => Err(format!("{model} already has other prices")),
            _ => Ok(()),
        }
    }

    /// `model` is in lower case.
    pub(super) fn usd(&self, model: &str, response: &Response) -> Option<f64> {
        let tiers = (response.is_fast, 0)..=(response.is_fast, response.amounts().prompt());
        let (_, rates) = self.rows.get(model)?.range(tiers).next_back()?;
        let Response { input, output, cache_read, cache_creation, cache_creation_1h, .. } = *response;
        let tokens = [input, output.unwrap_or(0), cache_read, cache_creation - cache_creation_1h, cache_creation_1h];
        Some(tokens.into_iter().zip(rates).map(|(tokens, rate)| f64::from(tokens) * rate).sum::<f64>() / 1e6)
    }
}

fn column(header: &StringRecord, name: &str) -> Option<usize> {
    header.iter().position(|heading| heading.replace([' ', '-'], "_").eq_ignore_ascii_case(name))
}
