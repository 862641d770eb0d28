//! Whether the brokers that stay can take the data of one that leaves. It does no I/O.

use leveret_api::Member;
use serde::Deserialize;

use crate::pod;
use crate::verdict::{Step, Verdict};

/// A queue, as the broker lists it.
#[derive(Deserialize)]
pub struct Holding {
    message_bytes: Option<u64>,
    node: Option<String>,
    #[serde(default)]
    members: Vec<String>,
}

pub fn check(leaving: &str, wanted: i32, members: &[Member], queues: &[Holding]) -> Step<()> {
    let stays = |name: &str| pod::ordinal(name).is_some_and(|ordinal| ordinal < wanted);
    let mut room = Vec::new();
    for member in members.iter().filter(|member| stays(&member.name)) {
        let Some(report) = member.report.as_ref().filter(|_| member.voter) else {
            let message = format!("{leaving} stays until {} is up to take its data", member.name);
            return Err(Verdict::waiting("ShrinkWaits", message).retry());
        };
        room.push(report.disk_free_bytes.saturating_sub(report.disk_limit_bytes));
    }
    let (mut total, mut largest) = (0, 0);
    for queue in queues {
        let holders = if queue.members.is_empty() { queue.node.as_slice() } else { &queue.members[..] };
        // A queue needs new copies where too few of its members stay.
        let staying = holders.iter().filter(|name| stays(name)).count();
        if let copies @ 1.. = holders.len().min(room.len()).saturating_sub(staying) as u64 {
            let bytes = queue.message_bytes.unwrap_or(0);
            (total, largest) = (total + bytes * copies, bytes.max(largest));
        }
    }
    let free: u64 = room.iter().sum();
    if total <= free && largest <= room.into_iter().max().unwrap_or(0) {
        return Ok(());
    }
    // Rounded, so that traffic does not rewrite the status with each message.
    let [total, free] = [total, free].map(|bytes| bytes.div_ceil(1 << 20));
    let message = format!(
        "{leaving} stays, for {total} MiB must move and do not fit on the remaining disks ({free} MiB free in all): \
         grow storage.size, or let the queues drain"
    );
    Err(Verdict::waiting("ShrinkDoesNotFit", message).retry())
}

#[cfg(test)]
mod tests {
    use leveret_api::MemberReport;

    use super::*;
    use crate::fixture::parse;

    fn members(count: i32) -> Vec<Member> {
        let report =
            MemberReport { disk_free_bytes: 11 << 20, disk_limit_bytes: 1 << 20, ..MemberReport::default() };
        let member = |ordinal| Member {
            name: format!("shop-{ordinal}"),
            voter: true,
            report: Some(report.clone()),
            ..Member::default()
        };
        (0..count).map(member).collect()
    }

    #[test]
    fn a_shrink_needs_room_only_for_the_copies_that_it_makes() {
        let judge = |size, wanted, queues: &str| {
            check("shop-x", wanted, &members(size), &parse::<Vec<_>>(queues))
                .map_err(|verdict| verdict.reason)
        };
        let replicated = "[{message_bytes: 20000000, members: [shop-0, shop-1, shop-2]}]";
        assert_eq!(judge(3, 1, replicated), Ok(()));
        assert_eq!(judge(3, 1, "[{message_bytes: 9000000, node: shop-2}]"), Ok(()));
        assert_eq!(
            judge(3, 1, "[{message_bytes: 9000000, node: shop-2}, {message_bytes: 9000000, node: shop-1}]"),
            Err("ShrinkDoesNotFit")
        );
        assert_eq!(judge(5, 3, &replicated.replace("shop-2", "shop-4")), Err("ShrinkDoesNotFit"));
    }

    #[test]
    fn a_shrink_waits_for_a_broker_that_is_to_stay() {
        let mut members = members(3);
        members[0].report = None;
        let verdict = check("shop-2", 1, &members, &[]).unwrap_err();
        assert_eq!(verdict.message, "shop-2 stays until shop-0 is up to take its data");
    }
}
