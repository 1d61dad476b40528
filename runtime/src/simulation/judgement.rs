//! What a check of the simulation gives.

macro_rules! require {
    ($holds:expr, $($why:tt)*) => {
        if !$holds {
            return Err(format!($($why)*));
        }
    };
}

pub(super) use require;

pub(super) type Judgement = Result<(), String>;
