//! Who decides a queue's or an exchange's arguments: its clients, and above them an owner if it has one.

use leveret_amqp::{FieldTable, FieldValue};
use serde::{Deserialize, Serialize};

use crate::refusal::check_text_length;
use crate::{Cause, Effect, Name, Object, Refusal};

/// An object's arguments, and where they come from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    in_force: FieldTable,
    /// The latest declare by a client, with what earlier ones added. Kept from the first adoption on.
    declared: Option<Declaration>,
    managed: Option<Managed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Managed {
    owner: Name,
    arguments: FieldTable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Declaration {
    /// What cannot change once the object exists: `type`, `durable` and the like.
    pub properties: FieldTable,
    pub arguments: FieldTable,
}

/// A setting on which the owner overrules the latest declare by a client.
#[derive(Clone, Debug, PartialEq)]
pub struct Difference {
    pub setting: String,
    pub managed: FieldValue,
    pub declared: Option<FieldValue>,
}

/// The existing object that a request is compared with.
pub(crate) struct Existing<'a> {
    pub object: Object<'a>,
    pub properties: FieldTable,
    /// The arguments that a redeclare must repeat. Others may differ, as in RabbitMQ.
    pub compared: Vec<&'a str>,
}

impl Terms {
    pub(crate) fn of_client(arguments: FieldTable) -> Self {
        Self { in_force: arguments, ..Self::default() }
    }

    pub(crate) fn of_owner(owner: &Name, arguments: &FieldTable) -> Self {
        let managed = Managed { owner: owner.clone(), arguments: normalized(arguments) };
        Self { in_force: managed.arguments.clone(), declared: None, managed: Some(managed) }
    }

    pub fn in_force(&self) -> &FieldTable {
        &self.in_force
    }

    pub fn owner(&self) -> Option<&Name> {
        self.managed.as_ref().map(|managed| &managed.owner)
    }

    pub(crate) fn differences(&self, properties: &FieldTable) -> Vec<Difference> {
        let (Some(managed), Some(declared)) = (&self.managed, &self.declared) else { return Vec::new() };
        // A declare that names no type accepts any.
        let stated = properties.iter().filter(|(key, _)| declared.properties.get(key).is_some());
        let properties = stated.map(|(key, value)| (key, value, declared.properties.get(key)));
        let arguments =
            managed.arguments.iter().map(|(key, value)| (key, value, declared.arguments.get(key)));
        let differing =
            properties.chain(arguments).filter(|(_, managed, declared)| Some(*managed) != *declared);
        differing
            .map(|(key, managed, declared)| Difference {
                setting: String::from_utf8_lossy(key).into_owned(),
                managed: managed.clone(),
                declared: declared.cloned(),
            })
            .collect()
    }

    /// The terms after a client declares the object again.
    pub(crate) fn redeclared(&self, existing: &Existing<'_>, request: Declaration) -> Result<Self, Refusal> {
        let Some(managed) = &self.managed else {
            // What a client could declare while the object was managed, it still can after release.
            if self.declared.as_ref().is_none_or(|known| existing.check(known, &request).is_err()) {
                let current =
                    Declaration { properties: existing.properties.clone(), arguments: self.in_force.clone() };
                existing.check(&current, &request)?;
            }
            return Ok(self.clone());
        };
        let from_clients = |key: &[u8]| managed.arguments.get(key).is_none();
        for key in existing.compared.iter().map(|key| key.as_bytes()).filter(|key| from_clients(key)) {
            if let (received @ Some(_), current @ Some(_)) =
                (request.arguments.get(key), self.in_force.get(key))
            {
                existing.compare(key, received, current)?;
            }
        }
        let earlier = self.in_force.iter().filter(|(key, _)| from_clients(key));
        let arguments = overlaid(&request.arguments, earlier);
        Ok(Self {
            in_force: overlaid(&arguments, managed.arguments.iter()),
            declared: Some(Declaration { properties: request.properties, arguments }),
            managed: self.managed.clone(),
        })
    }

    /// The terms after an owner adopts or edits the object.
    pub(crate) fn managed(
        &self,
        existing: &Existing<'_>,
        owner: &Name,
        request: &Declaration,
    ) -> Result<(Self, Effect), Refusal> {
        existing.check_properties(&existing.properties, &request.properties).map_err(|refusal| Refusal {
            text: format!("{}. That cannot change in place: match it, or delete the object", refusal.text),
            ..refusal
        })?;
        let declared = match (&self.declared, &self.managed) {
            (None, None) => Some(Declaration {
                properties: existing.properties.clone(),
                arguments: normalized(&self.in_force),
            }),
            (declared, _) => declared.clone(),
        };
        let mut terms = Self::of_owner(owner, &request.arguments);
        if let Some(declared) = &declared {
            terms.in_force = overlaid(&declared.arguments, request.arguments.iter());
        }
        let effect = if self.owner() == Some(owner) { Effect::Updated } else { Effect::Adopted };
        Ok((Self { declared, ..terms }, effect))
    }

    /// The same arguments in force, with no owner.
    pub(crate) fn released(&self, object: Object<'_>, owner: &Name) -> Result<Self, Refusal> {
        self.check_owner(object, Some(owner))?;
        Ok(Self { managed: None, ..self.clone() })
    }

    pub(crate) fn check_owner(&self, object: Object<'_>, claimed: Option<&Name>) -> Result<(), Refusal> {
        let text = match (claimed, self.owner()) {
            (Some(claimed), Some(owner)) if claimed != owner => {
                format!("{object} belongs to '{owner}', not '{claimed}'")
            }
            (Some(claimed), None) => format!("{object} has no owner, so it does not belong to '{claimed}'"),
            _ => return Ok(()),
        };
        Err(Refusal::new(Cause::NotOwner, text))
    }
}

impl Existing<'_> {
    fn check(&self, current: &Declaration, request: &Declaration) -> Result<(), Refusal> {
        self.check_properties(&current.properties, &request.properties)?;
        let mut keys = self.compared.iter().map(|key| key.as_bytes());
        keys.try_for_each(|key| self.compare(key, request.arguments.get(key), current.arguments.get(key)))
    }

    fn check_properties(&self, current: &FieldTable, request: &FieldTable) -> Result<(), Refusal> {
        request.iter().try_for_each(|(key, received)| self.compare(key, Some(received), current.get(key)))
    }

    fn compare(
        &self,
        key: &[u8],
        received: Option<&FieldValue>,
        current: Option<&FieldValue>,
    ) -> Result<(), Refusal> {
        if received.map(widened) == current.map(widened) {
            return Ok(());
        }
        let with_type = received.is_none() || current.is_none();
        let describe = |value: Option<&FieldValue>| match value {
            None => "none".to_owned(),
            Some(value) if with_type => {
                format!("the value '{}' of type '{}'", show(value), value.type_name())
            }
            Some(value) => format!("'{}'", show(value)),
        };
        let (key, received, current) = (String::from_utf8_lossy(key), describe(received), describe(current));
        let text = format!(
            "inequivalent arg '{key}' for {}: received {received} but current is {current}",
            self.object
        );
        Err(Refusal::new(Cause::Inequivalent, text))
    }
}

fn show(value: &FieldValue) -> String {
    match widened(value) {
        FieldValue::Long(number) => number.to_string(),
        FieldValue::Bool(flag) => flag.to_string(),
        FieldValue::String(text) => String::from_utf8_lossy(&text).into_owned(),
        other => format!("{other:?}"),
    }
}

/// Client libraries differ in the width that they give an integer.
fn widened(value: &FieldValue) -> FieldValue {
    value.as_i64().map_or_else(|| value.clone(), FieldValue::Long)
}

/// A form in which tables that mean the same are equal.
pub(crate) fn normalized(table: &FieldTable) -> FieldTable {
    overlaid(table, [].into_iter())
}

fn overlaid<'a>(base: &'a FieldTable, top: impl Iterator<Item = (&'a [u8], &'a FieldValue)>) -> FieldTable {
    let merged: std::collections::BTreeMap<_, _> = base.iter().chain(top).collect();
    merged.into_iter().map(|(key, value)| (key, widened(value))).collect()
}

pub(crate) fn check_table(object: Object<'_>, arguments: &FieldTable) -> Result<(), Refusal> {
    let invalid = |why| Refusal::new(Cause::Invalid, format!("invalid arguments for {object}: {why}"));
    arguments.validate().map_err(|error| invalid(error.to_string()))?;
    check_text_length("they", arguments.to_bytes().len()).map_err(|refusal| invalid(refusal.text))
}
