//! The formula of `scalingModifiers`, over floats. Nil is NaN, and true is 1.

pub(crate) enum Formula {
    Number(f64),
    /// By its place among the triggers.
    Trigger(usize),
    Of(fn(f64) -> f64, Box<Self>),
    Between(fn(f64, f64) -> f64, Box<[Self; 2]>),
    /// A condition, and the value for each answer.
    Choice(Box<[Self; 3]>),
}

impl Formula {
    pub fn value(&self, triggers: &[f64]) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Trigger(index) => triggers[*index],
            Self::Of(function, argument) => function(argument.value(triggers)),
            Self::Between(function, pair) => function(pair[0].value(triggers), pair[1].value(triggers)),
            Self::Choice(parts) => parts[if parts[0].value(triggers) == 1.0 { 1 } else { 2 }].value(triggers),
        }
    }
}
