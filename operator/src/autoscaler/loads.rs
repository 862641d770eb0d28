//! The depths of an Autoscaler's queues, as the broker last pushed them.

use leveret_api::Depth;
use leveret_crds::{Autoscaler, ScaledQueue};
use regex_lite::Regex;

use crate::change::Placed;
use crate::context::Context;
use crate::controller::Reconciler;
use crate::link::{Picture, Reading};
use crate::verdict::{Step, Verdict};

pub struct Loads {
    /// The queues that exist.
    pub names: Vec<String>,
    /// Of those whose depth is known.
    pub total: Depth,
    /// A depth for each entry of the spec, or why one is unknown.
    pub depths: Step<Vec<Depth>>,
}

impl Loads {
    pub fn read(autoscaler: &Autoscaler, context: &Context) -> Step<Self> {
        let compile = |queue: &ScaledQueue| {
            let invalid = |error| {
                Verdict::stalled(
                    "Invalid",
                    format!(
                        "the pattern {:?} is no regular expression: {error}",
                        queue.pattern.as_deref().unwrap_or_default()
                    ),
                )
            };
            queue.pattern.as_deref().map(Regex::new).transpose().map_err(invalid)
        };
        let patterns = autoscaler.spec.queues.iter().map(compile).collect::<Step<Vec<_>>>()?;
        let cluster = autoscaler.cluster();
        Ok(context.links.look(&cluster, |picture| Self::of(autoscaler, &patterns, picture)).unwrap_or_else(
            || {
                let why = context
                    .broker(&cluster)
                    .err()
                    .unwrap_or(Verdict::waiting("DepthUnknown", "the watch is starting"));
                Self { names: Vec::new(), total: Depth::default(), depths: Err(why) }
            },
        ))
    }

    fn of(autoscaler: &Autoscaler, patterns: &[Option<Regex>], picture: &Picture) -> Self {
        let (vhost, entries) = (autoscaler.vhost(), &autoscaler.spec.queues);
        let mut loads = Self {
            names: Vec::new(),
            total: Depth::default(),
            depths: Ok(vec![Depth::default(); entries.len()]),
        };
        // A queue counts once: for the first entry that names it, or else the first whose pattern matches.
        let named = |name: &str| entries.iter().position(|entry| entry.name.as_deref() == Some(name));
        let matched =
            |name| patterns.iter().position(|pattern| pattern.as_ref().is_some_and(|one| one.is_match(name)));
        let by_name = entries.iter().enumerate().filter_map(|(at, entry)| Some((at, entry.name.as_deref()?)));
        let by_name = by_name.filter(|&(at, name)| named(name) == Some(at));
        let others = picture.queues(vhost).take_while(|_| patterns.iter().any(Option::is_some));
        let by_pattern =
            others.filter(|name| named(name).is_none()).filter_map(|name| Some((matched(name)?, name)));
        for (entry, name) in by_name.chain(by_pattern) {
            match picture.reading(vhost, name) {
                Reading::Known(depth) => {
                    add(&mut loads.total, depth);
                    loads.depths.iter_mut().for_each(|depths| add(&mut depths[entry], depth));
                }
                Reading::Unknown => {
                    loads.depths = Err(Verdict::waiting(
                        "DepthUnknown",
                        format!("the depth of queue {name:?} is unknown"),
                    ));
                }
                Reading::NoSuchQueue => {
                    loads.depths =
                        Err(Verdict::waiting("QueueNotFound", format!("the broker has no queue {name:?}")));
                    continue;
                }
            }
            loads.names.push(name.to_owned());
        }
        loads
    }
}

fn add(sum: &mut Depth, depth: Depth) {
    sum.ready += depth.ready;
    sum.unacked += depth.unacked;
    sum.consumers += depth.consumers;
    sum.published += depth.published;
    sum.acknowledged += depth.acknowledged;
}

#[cfg(test)]
mod tests {
    use leveret_api::WatchEvent;

    use super::*;
    use crate::fixture::{parse, resource, shop};

    #[test]
    fn a_queue_counts_once_and_a_missing_one_is_not_empty() {
        let mut picture = Picture::default();
        for (name, ready) in [("jobs.eu", 1), ("jobs.us", 10), ("jobs.vip", 100), ("mail", 1000)] {
            picture.apply(&shop(), parse(&format!("{{event: queue, vhost: /, name: {name}}}")));
            let depth = Some(Depth { ready, ..Depth::default() });
            picture.apply(&shop(), WatchEvent::Depth { vhost: "/".into(), name: name.into(), depth });
        }
        let ready = |name| {
            let spec = "clusterRef: {name: shop}, targetRef: {kind: Deployment, name: w}, maxReplicas: 1";
            let autoscaler = resource("a", &format!("{spec}, queues: [{{pattern: x}}, {{name: {name}}}]"));
            let depths = Loads::of(&autoscaler, &[Regex::new("^jobs[.]").ok(), None], &picture).depths;
            depths.map(|depths| (depths[0].ready, depths[1].ready)).map_err(|verdict| verdict.reason)
        };
        assert_eq!(ready("jobs.vip"), Ok((11, 100)));
        assert_eq!(ready("gone"), Err("QueueNotFound"));
    }
}
