//! Prints each figure beside its target.

pub const MIB: f64 = (1 << 20) as f64;

pub fn heading() {
    println!("{:<46}{:>10} {:<6}{:>8}{:>8}", "", "measured", "", "target", "ratio");
}

/// A target is a most. Nothing here is free, so a zero means that the measurement is broken.
pub fn figure(name: &str, value: f64, unit: &str, target: Option<f64>) {
    assert!(value.is_finite() && value > 0.0, "{name} reads {value}; a larger --scale may be needed");
    let verdict = target.map_or_else(String::new, |target| {
        format!("{target:>8}{:>8.2}  {}", value / target, if value <= target { "met" } else { "MISSED" })
    });
    let decimals = if value.fract() == 0.0 || value >= 100.0 { 0 } else { 2 };
    println!("{}", format!("  {name:<44}{value:>10.decimals$} {unit:<6}{verdict}").trim_end());
}

pub fn percentile(values: &mut [f64], percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() - 1) * percent / 100]
}
