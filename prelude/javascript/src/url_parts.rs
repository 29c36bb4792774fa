//! What the `URL` global needs of the `url` crate.

use crate::engine::{Key, Value};
use url::{Url, quirks};

fn parts(url: &Url) -> Value {
    let object = Value::object();
    for (name, text) in [
        ("href", quirks::href(url)),
        ("origin", &quirks::origin(url)),
        ("protocol", quirks::protocol(url)),
        ("username", quirks::username(url)),
        ("password", quirks::password(url)),
        ("host", quirks::host(url)),
        ("hostname", quirks::hostname(url)),
        ("port", quirks::port(url)),
        ("pathname", quirks::pathname(url)),
        ("search", quirks::search(url)),
        ("hash", quirks::hash(url)),
    ] {
        object.define(&Key::of(&Value::ascii(name.as_bytes())), Value::string(text.as_bytes()));
    }
    object
}

pub fn parse([text, base, ..]: &[Value; 4]) -> Value {
    let url = text.with_text(|text| match base.is_undefined() {
        true => Url::parse(text),
        false => base.with_text(Url::parse)?.join(text),
    });
    url.as_ref().map_or(Value::UNDEFINED, parts)
}

pub fn set([href, part, value, _]: &[Value; 4]) -> Value {
    let Ok(mut url) = href.with_text(Url::parse) else { return Value::UNDEFINED };
    let value = &value.with_text(str::to_owned);
    let accepted = part.with_text(|part| {
        match part {
            "href" => quirks::set_href(&mut url, value).ok()?,
            "protocol" => quirks::set_protocol(&mut url, value).ok()?,
            "username" => quirks::set_username(&mut url, value).ok()?,
            "password" => quirks::set_password(&mut url, value).ok()?,
            "host" => quirks::set_host(&mut url, value).ok()?,
            "hostname" => quirks::set_hostname(&mut url, value).ok()?,
            "port" => quirks::set_port(&mut url, value).ok()?,
            "pathname" => quirks::set_pathname(&mut url, value),
            "search" => quirks::set_search(&mut url, value),
            "hash" => quirks::set_hash(&mut url, value),
            _ => return None,
        }
        Some(())
    });
    accepted.map_or(Value::UNDEFINED, |()| parts(&url))
}
