use std::collections::BTreeMap;
use std::fmt::Display;

use serde::Serialize;

use crate::{AnyBody, host};

/// How much a log record matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

/// Writes to the host's log. The macros, such as [`info!`](crate::info), are shorter.
pub fn log(level: Level, message: impl Display, fields: &[(&str, &dyn Display)]) {
    #[derive(Serialize)]
    struct Record<'a> {
        level: Level,
        message: String,
        #[serde(skip_serializing_if = "BTreeMap::is_empty")]
        fields: BTreeMap<&'a str, String>,
    }

    let record = Record {
        level,
        message: message.to_string(),
        fields: fields.iter().map(|(k, v)| (*k, v.to_string())).collect(),
    };
    // A record that the host refuses is no reason to fail a message.
    let _ = host::call::<AnyBody>("log", None, record);
}

#[doc(hidden)]
#[macro_export]
macro_rules! __log {
    ($level:ident, $($key:ident = $value:expr),+; $($format:tt)+) => {
        $crate::log(
            $crate::Level::$level,
            format_args!($($format)+),
            &[$((stringify!($key), &$value)),+],
        )
    };
    ($level:ident, $($format:tt)+) => {
        $crate::log($crate::Level::$level, format_args!($($format)+), &[])
    };
}

/// Logs at the level debug, as [`info!`](crate::info) does.
#[macro_export]
macro_rules! debug {
    ($($arguments:tt)+) => { $crate::__log!(Debug, $($arguments)+) };
}

/// Logs at the level info. Fields come first, and end with a semicolon.
///
/// ```
/// let (id, total) = (7, 1250);
/// wasmbus::info!("order {id} is paid");
/// wasmbus::info!(order = id, currency = "EUR"; "charged {total}");
/// ```
#[macro_export]
macro_rules! info {
    ($($arguments:tt)+) => { $crate::__log!(Info, $($arguments)+) };
}

/// Logs at the level warn, as [`info!`](crate::info) does.
#[macro_export]
macro_rules! warn {
    ($($arguments:tt)+) => { $crate::__log!(Warn, $($arguments)+) };
}

/// Logs at the level error, as [`info!`](crate::info) does.
#[macro_export]
macro_rules! error {
    ($($arguments:tt)+) => { $crate::__log!(Error, $($arguments)+) };
}
