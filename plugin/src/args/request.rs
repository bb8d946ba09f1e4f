//! The options that describe the requests of `verify`.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use lifecycle_engine::k8s::service::Protocol;

/// With the CA certificates, it must fit in a Secret.
const MOST_BODY_BYTES: usize = 100_000;

#[derive(Clone)]
pub struct Url {
    pub scheme: String,
    /// The host and port as they were written.
    pub authority: String,
    pub host: String,
    pub port: u16,
    /// With the query.
    pub path: String,
    pub is_tls: bool,
    pub is_websocket: bool,
}

impl Url {
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        const FORM: &str = "use a URL such as https://shop.example.com/cart, with the scheme http, https, ws or wss";
        let uri: http::Uri = text.parse().ok().filter(|_| text.is_ascii()).ok_or(FORM)?;
        let scheme = uri.scheme_str().unwrap_or_default().to_ascii_lowercase();
        let authority = uri.authority().filter(|_| ["http", "https", "ws", "wss"].contains(&&*scheme)).ok_or(FORM)?;
        if authority.as_str().contains('@') {
            return Err("give the user and password in an Authorization header, with --header");
        }
        let is_tls = scheme == "https" || scheme == "wss";
        let port = match authority.port_u16() {
            None if authority.as_str() == authority.host() => {
                if is_tls {
                    443
                } else {
                    80
                }
            }
            port => port.filter(|port| *port > 0).ok_or("use a port from 1 to 65535")?,
        };
        Ok(Self {
            authority: authority.to_string(),
            host: authority.host().trim_matches(['[', ']']).to_owned(),
            port,
            path: uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path())),
            is_websocket: scheme.starts_with("ws"),
            is_tls,
            scheme,
        })
    }
}

pub fn protocol() -> impl TypedValueParser<Value = Protocol> {
    let named =
        |name: String| Protocol::ALL.into_iter().find(|it| it.as_str() == name).ok_or("there is no such protocol");
    PossibleValuesParser::new(Protocol::ALL.map(Protocol::as_str)).try_map(named)
}

pub fn method(text: &str) -> Result<String, &'static str> {
    let method = text.to_ascii_uppercase().parse::<http::Method>().ok().filter(|it| it != http::Method::CONNECT);
    method.map(|it| it.to_string()).ok_or("use a method such as GET, POST or PUT")
}

pub fn body(text: &str) -> Result<String, &'static str> {
    (text.len() <= MOST_BODY_BYTES).then(|| text.to_owned()).ok_or("a body can have at most 100,000 bytes")
}

/// Parses a value that may hold a token. The usual error would repeat it, for example in the log of a pipeline.
#[derive(Clone)]
pub struct Unquoted<T>(pub fn(&str) -> Result<T, &'static str>);

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Unquoted<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        arg: Option<&clap::Arg>,
        value: &std::ffi::OsStr,
    ) -> Result<T, clap::Error> {
        value.to_str().ok_or("it is not UTF-8").and_then(self.0).map_err(|why| {
            let flag = arg.and_then(clap::Arg::get_long).unwrap_or_default();
            command
                .clone()
                .error(clap::error::ErrorKind::ValueValidation, format!("invalid value for '--{flag}': {why}"))
        })
    }
}

pub fn path(text: &str) -> Result<String, &'static str> {
    let is_valid = text.starts_with('/') && text.is_ascii() && text.parse::<http::uri::PathAndQuery>().is_ok();
    is_valid.then(|| text.to_owned()).ok_or("start the path with /, and write spaces and special characters as %XX")
}

pub fn header(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once(':').ok_or("use the format 'NAME: VALUE'")?;
    let name: http::HeaderName = name.trim().parse().map_err(|_| "the header's name is not valid")?;
    http::HeaderValue::from_str(value).map_err(|_| "a header's value cannot contain control characters")?;
    if name == http::header::CONNECTION {
        return Err("use --connections to choose how connections are used");
    }
    Ok((name.to_string(), value.trim().to_owned()))
}
