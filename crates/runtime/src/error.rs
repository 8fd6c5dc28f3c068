//! An OpenCL error code with the reason for it.

use std::borrow::Cow;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[error("{} (error {})", .0.reason, .0.code)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug, Eq, PartialEq)]
struct Details {
    code: i32,
    reason: Cow<'static, str>,
}

impl Error {
    #[cold]
    pub fn new(code: i32, reason: impl Into<Cow<'static, str>>) -> Self {
        Self(Box::new(Details { code, reason: reason.into() }))
    }

    /// One of the negative `CL_*` values.
    pub fn code(&self) -> i32 {
        self.0.code
    }

    /// With the code `to` instead of `from`, for a call whose specification names another.
    #[cold]
    pub fn recoded(mut self, from: i32, to: i32) -> Self {
        if self.0.code == from {
            self.0.code = to;
        }
        self
    }

    pub fn reason(&self) -> &str {
        &self.0.reason
    }
}

/// An [`Error`] from the name of its code and a formatted reason.
#[macro_export]
macro_rules! error {
    ($code:ident, $($reason:tt)+) => {
        $crate::Error::new($crate::cl::$code, ::std::fmt::format(format_args!($($reason)+)))
    };
}

/// Returns an [`error!`].
#[macro_export]
macro_rules! bail {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Returns an [`error!`] unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            $crate::bail!($($error)+);
        }
    };
}
