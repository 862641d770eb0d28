//! Who a client's certificate says that it is.

use yasna::models::{ObjectIdentifier, TaggedDerValue};
use yasna::tags::TAG_BMPSTRING;
use yasna::{ASN1Result, BERReader, Tag};

use super::Stream;

const COMMON_NAME: &str = "CN";

/// The names that RabbitMQ gives to a subject's attributes.
const ATTRIBUTES: [(&[u64], &str); 12] = [
    (&[2, 5, 4, 3], COMMON_NAME),
    (&[2, 5, 4, 4], "SN"),
    (&[2, 5, 4, 6], "C"),
    (&[2, 5, 4, 7], "L"),
    (&[2, 5, 4, 8], "ST"),
    (&[2, 5, 4, 9], "STREET"),
    (&[2, 5, 4, 10], "O"),
    (&[2, 5, 4, 11], "OU"),
    (&[2, 5, 4, 12], "TITLE"),
    (&[0, 9, 2342, 19_200_300, 100, 1, 1], "UID"),
    (&[0, 9, 2342, 19_200_300, 100, 1, 25], "DC"),
    (&[1, 2, 840, 113_549, 1, 9, 1], "EMAILADDRESS"),
];

#[derive(Debug, PartialEq)]
pub struct Subject {
    /// As in RFC 4514: `CN=billing,O=Shop`.
    pub distinguished_name: String,
    common_name: Option<String>,
}

/// An attribute's type and value.
type Attribute = (String, String);

impl Subject {
    pub fn of_client(stream: &Stream) -> Option<Self> {
        Self::of(stream.get_ref().1.peer_certificates()?.first()?)
    }

    fn of(certificate: &[u8]) -> Option<Self> {
        let parts = yasna::parse_der(certificate, read_subject).ok()?;
        let written = parts.iter().rev().map(|part| {
            part.iter()
                .map(|(kind, value)| format!("{kind}={}", escaped(value)))
                .collect::<Vec<_>>()
                .join("+")
        });
        let common_names: Vec<_> = parts.iter().flatten().filter(|(kind, _)| kind == COMMON_NAME).collect();
        // A common name must not pass for another's distinguished name.
        let common_name = match common_names[..] {
            [(_, only)] if !only.contains('=') => Some(only.clone()),
            _ => None,
        };
        Some(Self { distinguished_name: written.collect::<Vec<_>>().join(","), common_name })
    }

    /// The user names that it may stand for, the most exact first.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        std::iter::once(self.distinguished_name.as_str()).chain(self.common_name.as_deref())
    }
}

fn read_subject(certificate: BERReader<'_, '_>) -> ASN1Result<Vec<Vec<Attribute>>> {
    let signed =
        certificate.collect_sequence_of(|field| field.read_der())?.into_iter().next().unwrap_or_default();
    let fields = yasna::parse_der(&signed, |signed| {
        signed.collect_sequence_of(|field| Ok((field.lookahead_tag()?, field.read_der()?)))
    })?;
    // It follows the optional version, the serial number, the algorithm, the issuer and the validity.
    let subject = fields
        .into_iter()
        .filter(|(tag, _)| *tag != Tag::context(0))
        .nth(4)
        .unwrap_or((Tag::context(0), Vec::new()));
    yasna::parse_der(&subject.1, |subject| {
        subject.collect_sequence_of(|part| {
            part.collect_set_of(|pair| {
                pair.read_sequence(|pair| {
                    Ok((kind(&pair.next().read_oid()?), text(&pair.next().read_tagged_der()?)))
                })
            })
        })
    })
}

fn kind(oid: &ObjectIdentifier) -> String {
    let known = ATTRIBUTES.iter().find(|(components, _)| oid.components() == components);
    known.map_or_else(|| oid.to_string(), |(_, name)| (*name).to_owned())
}

fn text(value: &TaggedDerValue) -> String {
    if value.tag() != TAG_BMPSTRING {
        return String::from_utf8_lossy(value.value()).into_owned();
    }
    let units: Vec<_> = value.value().as_chunks().0.iter().map(|unit| u16::from_be_bytes(*unit)).collect();
    String::from_utf16_lossy(&units)
}

fn escaped(value: &str) -> String {
    let mut out = String::new();
    for (at, character) in value.char_indices() {
        let is_at_an_end =
            at == 0 && character == '#' || character == ' ' && (at == 0 || at + 1 == value.len());
        if is_at_an_end || ",+\"\\<>;".contains(character) {
            out.push('\\');
        }
        out.push(character);
    }
    out
}

#[cfg(test)]
mod tests {
    use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};

    use super::*;

    fn names(attributes: &[(DnType, &str)]) -> Vec<String> {
        let mut params = CertificateParams::default();
        params.distinguished_name = DistinguishedName::new();
        attributes.iter().for_each(|(kind, value)| params.distinguished_name.push(kind.clone(), *value));
        let certificate = params.self_signed(&KeyPair::generate().unwrap()).unwrap();
        Subject::of(certificate.der()).unwrap().names().map(str::to_owned).collect()
    }

    #[test]
    fn a_subject_stands_for_its_distinguished_name_and_then_its_common_name() {
        let attributes = [(DnType::OrganizationName, "Shop, Inc."), (DnType::CommonName, "billing")];
        assert_eq!(names(&attributes), ["CN=billing,O=Shop\\, Inc.", "billing"]);
    }

    #[test]
    fn a_common_name_cannot_pass_for_a_distinguished_name() {
        assert_eq!(names(&[(DnType::CommonName, "CN=admin,O=Shop")]), ["CN=CN=admin\\,O=Shop"]);
    }
}
