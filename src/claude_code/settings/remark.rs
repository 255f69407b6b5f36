//! One thing that `doctor` has to say.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    Fine,
    Note,
    /// It works, with a risk or a gap.
    Warning,
    /// Spend or the tree does not reach the collector, or a token reaches someone else.
    Fault,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remark {
    pub weight: Weight,
    pub text: String,
    pub remedy: String,
}

impl Remark {
    pub fn new(weight: Weight, text: impl Into<String>, remedy: &str) -> Self {
        Self { weight, text: text.into(), remedy: remedy.into() }
    }

    pub fn warning(text: impl Into<String>, remedy: &str) -> Self {
        Self::new(Weight::Warning, text, remedy)
    }

    pub fn fault(text: impl Into<String>, remedy: &str) -> Self {
        Self::new(Weight::Fault, text, remedy)
    }
}
