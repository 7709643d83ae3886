use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::millis;
use crate::value::decode_optional;
use crate::{Bytes, Error, Result, cbor};

/// A message to dispatch, with its stamps.
///
/// ```
/// use wasmbus::Message;
///
/// let order = 7;
/// let message = Message::new("order.charge", order)
///     .keep_as("charge")
///     .then(Message::new("order.ship", order))
///     .on_failure(Message::new("order.refund", order));
/// ```
#[derive(Clone, Debug, Default, Serialize)]
#[must_use = "a message does nothing until it is dispatched"]
pub struct Message {
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<Bytes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    correlation: Option<String>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    headers: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bus: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    transports: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    chain: Vec<Message>,
    #[serde(skip_serializing_if = "Option::is_none")]
    on_failure: Option<Box<Message>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    r#as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    unique: Option<Unique>,
    /// Why its body, or that of a step or a hook, did not encode.
    #[serde(skip)]
    broken: Option<Error>,
}

#[derive(Clone, Debug, Serialize)]
struct Unique {
    key: String,
    r#for: u64,
}

impl Message {
    /// A message of this type. A body of `()` is none. A body that cannot be
    /// encoded is reported when the message is dispatched.
    pub fn new(message_type: impl Into<String>, body: impl Serialize) -> Self {
        let r#type = message_type.into();
        let (body, broken) =
            match cbor::encode_optional(format_args!("the body of {}", r#type), &body) {
                Ok(body) => (body.map(Bytes), None),
                Err(error) => (None, Some(error)),
            };
        Self {
            r#type,
            body,
            broken,
            ..Self::default()
        }
    }

    /// Adds a step to its chain. A step starts once the one before has succeeded.
    pub fn then(mut self, mut step: Message) -> Self {
        self.broken = self.broken.or(step.broken.take());
        self.chain.push(step);
        self
    }

    /// Sets the hook, which is dispatched if this message or a step fails for good.
    pub fn on_failure(mut self, mut hook: Message) -> Self {
        self.broken = self.broken.or(hook.broken.take());
        self.on_failure = Some(Box::new(hook));
        self
    }

    /// Keeps its handler's result under this name (the `as` stamp), for later steps
    /// and the hook to read with [`Context::result`](crate::Context::result).
    pub fn keep_as(mut self, name: impl Into<String>) -> Self {
        self.r#as = Some(name.into());
        self
    }

    /// Makes a repeat of this type and key within the window store nothing.
    pub fn unique(mut self, key: impl Into<String>, window: Duration) -> Self {
        self.unique = Some(Unique {
            key: key.into(),
            r#for: millis(window),
        });
        self
    }

    /// Holds it in its store until this long has passed.
    pub fn delay(mut self, delay: Duration) -> Self {
        self.delay = Some(millis(delay)).filter(|&ms| ms > 0);
        self
    }

    /// Sets a header.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.insert(name.into(), value.into());
        self
    }

    /// Sends it to this transport, whatever the routing says. Repeat it for several.
    pub fn transport(mut self, name: impl Into<String>) -> Self {
        self.transports.get_or_insert_default().push(name.into());
        self
    }

    /// Runs it inline, whatever the routing says.
    pub fn inline(mut self) -> Self {
        self.transports = Some(Vec::new());
        self
    }

    /// Names the bus that handles it.
    pub fn bus(mut self, name: impl Into<String>) -> Self {
        self.bus = Some(name.into());
        self
    }

    /// Sets its id, in place of the one that the host derives.
    pub fn id(mut self, id: impl Into<String>) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Sets its correlation, in place of the one that it inherits.
    pub fn correlation(mut self, correlation: impl Into<String>) -> Self {
        self.correlation = Some(correlation.into());
        self
    }

    pub(crate) fn checked(mut self) -> Result<Self> {
        self.broken.take().map_or(Ok(self), Err)
    }
}

/// What became of a nested dispatch.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Receipt {
    /// The message's id or, for a duplicate, that of the first message.
    pub id: String,
    /// The transports that it was sent to.
    pub transports: Vec<String>,
    /// An entry for each handler that succeeded during the dispatch.
    pub results: Vec<HandlerResult>,
    /// A sync transport gave up and parked it.
    pub parked: bool,
    /// Its unique key was taken, and nothing was stored.
    pub duplicate: bool,
}

impl Receipt {
    /// The first handler's result, or `None` if no handler ran or it returned nothing.
    pub fn result<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        let first = self.results.first().filter(|first| first.value.is_some());
        first.map(HandlerResult::decode).transpose()
    }
}

/// What one handler returned.
#[derive(Clone, Debug, Deserialize)]
pub struct HandlerResult {
    /// The handler's full name, `plugin/handler`.
    pub handler: String,
    value: Option<Bytes>,
}

impl HandlerResult {
    /// Decodes the result. No result decodes as null does.
    pub fn decode<T: DeserializeOwned>(&self) -> Result<T> {
        decode_optional(
            format_args!("the result of {}", self.handler),
            self.value.as_deref(),
        )
    }
}
