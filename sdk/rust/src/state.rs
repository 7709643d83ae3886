use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Bytes, Result, cbor, host};

/// The plugin's private keys, from [`Context::state`](crate::Context::state). A
/// write counts only if the handler succeeds, and it then commits exactly once.
#[derive(Clone, Copy, Debug)]
pub struct State {
    index: Option<usize>,
    ttl: Option<u64>,
}

#[derive(Default, Serialize)]
struct Arguments<'a> {
    key: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delta: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ttl: Option<u64>,
}

impl State {
    pub(crate) fn new(index: Option<usize>) -> Self {
        Self { index, ttl: None }
    }

    /// The same state, where the keys that `set` writes and `add` creates expire.
    #[must_use]
    pub fn expiring(self, ttl: Duration) -> Self {
        // To the host a ttl of zero is none.
        let ttl = Some(host::millis(ttl).max(1));
        Self { ttl, ..self }
    }

    /// A key's value, or `None` if it is not set.
    pub fn get<T: DeserializeOwned>(self, key: &str) -> Result<Option<T>> {
        self.call(
            "state.get",
            Arguments {
                key,
                ..Arguments::default()
            },
        )?
        .map(|value| cbor::decode(format_args!("state[{key:?}]"), &value))
        .transpose()
    }

    /// Sets a key.
    pub fn set(self, key: &str, value: impl Serialize) -> Result {
        let value = Some(Bytes(cbor::encode(format_args!("state[{key:?}]"), &value)?));
        self.call(
            "state.set",
            Arguments {
                key,
                value,
                delta: None,
                ttl: self.ttl,
            },
        )
        .map(drop)
    }

    /// Adds to a counter, which starts at 0. Unlike `get` and `set`, this never
    /// conflicts with another message.
    pub fn add(self, key: &str, delta: i64) -> Result {
        let delta = Some(delta);
        self.call(
            "state.add",
            Arguments {
                key,
                value: None,
                delta,
                ttl: self.ttl,
            },
        )
        .map(drop)
    }

    /// Removes a key, whether or not it is set.
    pub fn delete(self, key: &str) -> Result {
        self.call(
            "state.delete",
            Arguments {
                key,
                ..Arguments::default()
            },
        )
        .map(drop)
    }

    fn call(self, op: &str, arguments: Arguments) -> Result<Option<Bytes>> {
        host::call(op, self.index, arguments)
    }
}
