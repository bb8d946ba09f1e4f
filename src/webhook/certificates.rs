//! When to issue a CA or a serving certificate, and which CAs to trust.

use std::collections::BTreeMap;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::{
    RootCertStore,
    client::{WebPkiServerVerifier, danger::ServerCertVerifier},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::CertifiedKey,
};
use x509_parser::time::ASN1Time;

use super::tls::{self, crypto};

pub const CA_CERTIFICATE: &str = "ca.crt";
const CA_KEY: &str = "ca.key";
pub const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// Certificates start this early, for API servers whose clocks are behind.
const BACKDATE_SECONDS: i64 = 300;
/// How long after a new CA the old ones are still trusted, for replicas that have not switched yet.
const OVERLAP_SECONDS: i64 = 600;
/// The Secret's data, in PEM.
pub type Material = BTreeMap<String, String>;

#[derive(Clone, Copy, Debug)]
pub struct Lifetimes {
    pub ca: u32,
    pub serving: u32,
}

#[derive(Clone, Debug)]
pub struct Issuance {
    pub names: Vec<String>,
    pub lifetimes: Lifetimes,
}

/// In seconds since 1970, as are all times here.
#[derive(Clone, Copy, Debug)]
pub struct Validity {
    issued: i64,
    pub expires: i64,
}

impl Validity {
    pub fn of(pem: &str) -> Option<Self> {
        let der = CertificateDer::from_pem_slice(pem.as_bytes()).ok()?;
        let validity = x509_parser::parse_x509_certificate(&der).ok()?.1.validity().clone();
        Some(Self {
            issued: validity.not_before.timestamp() + BACKDATE_SECONDS,
            expires: validity.not_after.timestamp(),
        })
    }

    /// By the certificate's own lifetime, so that replicas with different settings agree.
    fn is_due(self, now: i64) -> bool {
        now >= self.issued + (self.expires - self.issued) * 2 / 3
    }
}

/// What the Secret should hold instead, if anything in it is missing, damaged or due.
pub fn renewed(stored: &Material, issuance: &Issuance, now: i64) -> anyhow::Result<Option<Material>> {
    let is_fresh =
        |key: &str| stored.get(key).and_then(|pem| Validity::of(pem)).is_some_and(|validity| !validity.is_due(now));
    let ca_is_usable = is_fresh(CA_CERTIFICATE) && key_pair(stored, CA_CERTIFICATE, CA_KEY).is_ok();
    if ca_is_usable && is_fresh(CERTIFICATE) && verify(stored, &issuance.names, now).is_ok() {
        return Ok(None);
    }
    let mut material = stored.clone();
    if !ca_is_usable {
        let mut params =
            params(Vec::new(), &format!("managed-lifecycle CA {now}"), now, now + i64::from(issuance.lifetimes.ca))?;
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let key = tls::new_key()?;
        material.insert(CA_CERTIFICATE.to_owned(), params.self_signed(&key)?.pem());
        material.insert(CA_KEY.to_owned(), key.serialize_pem());
    }
    let issuer = Issuer::from_ca_cert_pem(&material[CA_CERTIFICATE], KeyPair::from_pem(&material[CA_KEY])?)?;
    let ca_expires = Validity::of(&material[CA_CERTIFICATE]).map_or(i64::MAX, |validity| validity.expires);
    let expires = ca_expires.min(now + i64::from(issuance.lifetimes.serving));
    let mut params = params(issuance.names.clone(), "managed-lifecycle", now, expires)?;
    params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
    params.use_authority_key_identifier_extension = true;
    let key = tls::new_key()?;
    material.insert(CERTIFICATE.to_owned(), params.signed_by(&key, &issuer)?.pem());
    material.insert(KEY.to_owned(), key.serialize_pem());
    Ok(Some(material))
}

fn params(names: Vec<String>, common_name: &str, now: i64, expires: i64) -> anyhow::Result<CertificateParams> {
    let mut params = CertificateParams::new(names)?;
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, common_name);
    params.not_before = ASN1Time::from_timestamp(now - BACKDATE_SECONDS)?.to_datetime();
    params.not_after = ASN1Time::from_timestamp(expires)?.to_datetime();
    Ok(params)
}

fn key_pair(material: &Material, certificate: &str, key: &str) -> anyhow::Result<CertifiedKey> {
    let pem =
        |key: &str| material.get(key).map(String::as_bytes).ok_or_else(|| anyhow::anyhow!("the Secret has no {key}"));
    let chain = CertificateDer::pem_slice_iter(pem(certificate)?).collect::<Result<_, _>>()?;
    Ok(CertifiedKey::from_der(chain, PrivateKeyDer::from_pem_slice(pem(key)?)?, &crypto())?)
}

pub fn serving_key(material: &Material) -> anyhow::Result<CertifiedKey> {
    key_pair(material, CERTIFICATE, KEY)
}

/// Checks the serving certificate as an API server would.
fn verify(material: &Material, names: &[String], now: i64) -> anyhow::Result<()> {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(material[CA_CERTIFICATE].as_bytes())?)?;
    let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), crypto().into()).build()?;
    let now = UnixTime::since_unix_epoch(std::time::Duration::from_secs(now.try_into()?));
    let serving = serving_key(material)?;
    for name in names {
        verifier.verify_server_cert(
            serving.end_entity_cert()?,
            &[],
            &ServerName::try_from(name.as_str())?,
            &[],
            now,
        )?;
    }
    Ok(())
}

/// The `caBundle` that should follow `published`: this CA and, while it is new, the unexpired ones before it.
pub fn bundle(published: &str, ca: &str, now: i64) -> String {
    const END: &str = "-----END CERTIFICATE-----\n";
    let is_new = Validity::of(ca).is_some_and(|validity| now < validity.issued + OVERLAP_SECONDS);
    let is_kept = |old: &&str| is_new && *old != ca && Validity::of(old).is_some_and(|validity| now < validity.expires);
    [ca].into_iter().chain(published.split_inclusive(END).filter(is_kept)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: i64 = 1_800_000_000;

    fn issuance(name: &str) -> Issuance {
        Issuance { names: vec![name.to_owned()], lifetimes: Lifetimes { ca: 9000, serving: 900 } }
    }

    fn first() -> Material {
        renewed(&Material::new(), &issuance("a.b.svc"), START).unwrap().unwrap()
    }

    /// Whether the CA and the serving certificate are replaced.
    fn replaced(stored: &Material, name: &str, now: i64) -> (bool, bool) {
        let next = renewed(stored, &issuance(name), now).unwrap().unwrap_or_else(|| stored.clone());
        verify(&next, &issuance(name).names, now).unwrap();
        (next.get(CA_CERTIFICATE) != stored.get(CA_CERTIFICATE), next.get(CERTIFICATE) != stored.get(CERTIFICATE))
    }

    #[test]
    fn each_certificate_is_replaced_after_two_thirds_of_its_life() {
        let stored = first();
        assert_eq!(replaced(&stored, "a.b.svc", START + 599), (false, false));
        assert_eq!(replaced(&stored, "a.b.svc", START + 600), (false, true));
        assert_eq!(replaced(&stored, "a.b.svc", START + 6000), (true, true));
    }

    #[test]
    fn whatever_is_damaged_or_does_not_fit_is_replaced() {
        let other = first();
        for (key, expected) in
            [(CA_CERTIFICATE, (true, true)), (CA_KEY, (true, true)), (CERTIFICATE, (false, true)), (KEY, (false, true))]
        {
            for value in ["damaged", &other[key]] {
                let mut stored = first();
                stored.insert(key.to_owned(), value.to_owned());
                assert_eq!(replaced(&stored, "a.b.svc", START), expected, "{key}");
            }
        }
        assert_eq!(replaced(&first(), "renamed.b.svc", START), (false, true));
    }

    #[test]
    fn a_stored_ca_of_another_curve_is_kept_until_it_is_due() {
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384).unwrap();
        let mut ca = params(Vec::new(), "CA", START, START + 9000).unwrap();
        ca.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        let stored = Material::from([
            (CA_CERTIFICATE.to_owned(), ca.self_signed(&key).unwrap().pem()),
            (CA_KEY.to_owned(), key.serialize_pem()),
        ]);
        assert_eq!(replaced(&stored, "a.b.svc", START), (false, true));
    }

    #[test]
    fn the_old_ca_is_trusted_only_while_the_new_one_is_new() {
        let old = first()[CA_CERTIFICATE].clone();
        let new = renewed(&Material::new(), &issuance("a.b.svc"), START + 10).unwrap().unwrap()[CA_CERTIFICATE].clone();
        let both = bundle(&old, &new, START + 10);
        assert_eq!(both, format!("{new}{old}"));
        assert_eq!(bundle(&both, &new, START + 20), both);
        assert_eq!(bundle(&both, &new, START + 10 + OVERLAP_SECONDS), new);
        assert_eq!(bundle("rubbish", &new, START + 10), new);
    }
}
