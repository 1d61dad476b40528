use std::fmt::Display;

/// Something that a user supplied cannot be used. The command line exits with 2 on it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct BadInput {
    pub place: String,
    pub cause: String,
}

impl BadInput {
    pub fn new(place: impl Display, cause: impl Display) -> Self {
        Self { place: place.to_string(), cause: cause.to_string() }
    }

    pub fn at_line(file: impl Display, line: impl Display, cause: impl Display) -> Self {
        Self::new(format_args!("{file}, line {line}"), cause)
    }
}

/// Gives any error its place.
pub trait Locate<T> {
    fn at(self, place: impl Display) -> Result<T, BadInput>;
}

impl<T, E: Display> Locate<T> for Result<T, E> {
    fn at(self, place: impl Display) -> Result<T, BadInput> {
        self.map_err(|cause| BadInput::new(place, cause))
    }
}
