//! Encrypts the logins that were stored before there was a secret, those of upstreams that have left the config too.

use super::client::is_registration;
use super::credentials::{CREDENTIALS, Credentials, CredentialsError};
use super::tokens::TOKENS;
use crate::ports::Ports;
use belljar_store::{Range, Shard};

const ROWS_AT_ONCE: u32 = 200;

/// A store does not say when a record expires, so the short-lived ones are left to do that.
fn is_lasting(name: &str) -> bool {
    name.ends_with(TOKENS) || is_registration(name)
}

/// Does nothing once it has succeeded.
pub async fn encrypt_stored(ports: &Ports) -> Result<(), CredentialsError> {
    let cipher = ports.cipher.as_ref().filter(|cipher| !cipher.has_migrated.get());
    let Some((store, cipher)) = ports.store.as_ref().zip(cipher) else { return Ok(()) };
    let shard = Shard { store: store.clone(), name: CREDENTIALS.to_owned() };
    let (mut rows, mut found_plain) = (shard.scan(Range::under(CREDENTIALS), ROWS_AT_ONCE), false);
    while let Some((key, record)) = rows.next().await? {
        let Some((server, name)) = Credentials::split_key(&key).filter(|(_, name)| is_lasting(name)) else { continue };
        let credentials =
            Credentials::new(server.to_owned(), ports.store.clone(), ports.cipher.clone(), ports.clock.clone());
        match credentials.encrypt(name, record).await {
            // Each call to that server says so.
            Err(CredentialsError::WrongSecret) => {}
            encrypted => found_plain |= encrypted?,
        }
    }
    cipher.has_migrated.set(true);
    if found_plain {
        store.compact().await?;
    }
    Ok(())
}
