//! Whether to raise the brokers' format version, once all of them run the latest template. It does no I/O.

use leveret_api::ClusterInfo;

use crate::verdict::{Step, Verdict};

/// The highest version that every broker knows, if that is above the one in use.
pub fn available(info: &ClusterInfo) -> Option<u32> {
    let known = info.members.iter().map(|member| Some(member.report.as_ref()?.format_version));
    known.min().flatten().filter(|&version| version > info.format_version)
}

/// The version to raise it to now. One that is in use already, or passed, asks for nothing.
pub fn to_raise(wanted: Option<i64>, info: &ClusterInfo) -> Step<Option<u32>> {
    let wanted = wanted.and_then(|wanted| u32::try_from(wanted).ok());
    let Some(wanted) = wanted.filter(|&wanted| wanted > info.format_version) else { return Ok(None) };
    for member in &info.members {
        let name = &member.name;
        match member.report.as_ref().map(|report| report.format_version) {
            None => {
                let message = format!("{name} has yet to say which format versions it knows");
                return Err(Verdict::waiting("RaisingFormat", message).retry());
            }
            Some(known) if known < wanted => {
                let message = format!(
                    "{name} knows format versions up to {known}, and spec.formatVersion is {wanted}: \
                     set a newer image, or remove the field"
                );
                return Err(Verdict::stalled("FormatUnknown", message));
            }
            Some(_) => {}
        }
    }
    Ok(Some(wanted))
}

#[cfg(test)]
mod tests {
    use leveret_api::{Member, MemberReport};

    use super::*;

    /// Brokers that use version 2, and know these. Zero stands for one that does not answer.
    fn knowing(versions: [u32; 3]) -> ClusterInfo {
        let member = |format_version| Member {
            report: (format_version > 0).then(|| MemberReport { format_version, ..MemberReport::default() }),
            ..Member::default()
        };
        ClusterInfo { format_version: 2, members: versions.map(member).into(), ..ClusterInfo::default() }
    }

    #[test]
    fn a_version_is_available_only_once_every_broker_knows_it() {
        let known = [[2, 2, 2], [3, 3, 2], [3, 0, 3], [4, 3, 4]];
        assert_eq!(known.map(|known| available(&knowing(known))), [None, None, None, Some(3)]);
    }

    #[test]
    fn the_version_is_raised_only_on_request_and_never_lowered() {
        let judge = |wanted, known| to_raise(wanted, &knowing(known)).map_err(|verdict| verdict.reason);
        assert_eq!([None, Some(1), Some(2)].map(|wanted| judge(wanted, [4; 3])), [Ok(None); 3]);
        assert_eq!(judge(Some(3), [4; 3]), Ok(Some(3)));
        assert_eq!(judge(Some(3), [3, 2, 3]), Err("FormatUnknown"));
        assert_eq!(judge(Some(3), [3, 0, 3]), Err("RaisingFormat"));
    }
}
