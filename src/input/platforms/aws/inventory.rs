//! Sorts the objects of AWS files by kind, and finds those that belong to one group.

use crate::error::{Result, SourceSpan, listed, suggest};
use crate::input::doc::table::Table;
use crate::input::doc::value::Value;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kind {
    Group,
    Policy,
    Alarm,
    ScheduledAction,
    LaunchSettings,
    /// A resource that changes how a group scales, in a way that is not modelled.
    Unmodelled,
}

/// The top-level lists in the output of the AWS CLI, with the kind of their items.
const CLI_LISTS: [(&str, Kind); 6] = [
    ("AutoScalingGroups", Kind::Group),
    ("ScalableTargets", Kind::Group),
    ("ScalingPolicies", Kind::Policy),
    ("MetricAlarms", Kind::Alarm),
    ("ScheduledUpdateGroupActions", Kind::ScheduledAction),
    ("ScheduledActions", Kind::ScheduledAction),
];
/// What else the AWS CLI prints beside those lists. Composite and log alarms cannot invoke a scaling policy.
const INERT_OUTPUT: [&str; 4] = ["NextToken", "ResponseMetadata", "CompositeAlarms", "LogAlarms"];
/// The attributes of a resource that act only while a stack is being changed.
const INERT_ATTRIBUTES: [&str; 6] =
    ["DependsOn", "Metadata", "CreationPolicy", "DeletionPolicy", "UpdatePolicy", "UpdateReplacePolicy"];
/// An alarm's lists of actions, in the order of its states.
pub(super) const ACTION_LISTS: [&str; 3] = ["AlarmActions", "OKActions", "InsufficientDataActions"];
/// The keys by which an object names its group.
pub(super) const GROUP_KEYS: [&str; 5] =
    ["AutoScalingGroupName", "ScalingTargetId", "ResourceId", "ScalableDimension", "ServiceNamespace"];
/// The CloudFormation resource types that affect scaling.
const RESOURCE_TYPES: [(&str, Kind); 10] = [
    ("AWS::AutoScaling::AutoScalingGroup", Kind::Group),
    ("AWS::ApplicationAutoScaling::ScalableTarget", Kind::Group),
    ("AWS::AutoScaling::ScalingPolicy", Kind::Policy),
    ("AWS::ApplicationAutoScaling::ScalingPolicy", Kind::Policy),
    ("AWS::CloudWatch::Alarm", Kind::Alarm),
    ("AWS::AutoScaling::ScheduledAction", Kind::ScheduledAction),
    ("AWS::EC2::LaunchTemplate", Kind::LaunchSettings),
    ("AWS::AutoScaling::LaunchConfiguration", Kind::LaunchSettings),
    ("AWS::AutoScaling::WarmPool", Kind::Unmodelled),
    ("AWS::AutoScaling::LifecycleHook", Kind::Unmodelled),
];

/// A CloudFormation resource, or an item in the output of the AWS CLI.
pub(super) struct Object<'a> {
    kind: Kind,
    /// The logical ID, if the object comes from a CloudFormation template.
    id: Option<&'a str>,
    /// The first two keys of the object's path in a policy's tree.
    path: [String; 2],
    pub value: Value<'a>,
}

/// Every object in the AWS files that affects scaling.
pub(super) struct Inventory<'a>(Vec<Object<'a>>);

/// One group's objects. The group itself may not be in the files.
pub(super) struct GroupObjects<'a> {
    pub place: SourceSpan,
    pub group: Option<&'a Object<'a>>,
    pub policies: Vec<&'a Object<'a>>,
    pub actions: Vec<Value<'a>>,
}

impl<'a> Object<'a> {
    fn text(&self, key: &str) -> Option<&'a str> {
        self.value.node.text_at(&[key])
    }

    pub fn name(&self) -> &'a str {
        self.id.or(self.text("PolicyName")).or(self.text("AlarmName")).unwrap_or("the policy")
    }

    /// The AWS service, such as `ecs`, of the scalable target that this object is or belongs to.
    pub fn namespace(&self) -> Option<&'a str> {
        let in_target_id = || Some(self.text("ScalingTargetId")?.rsplit_once('|')?.1);
        self.text("ServiceNamespace")
            .or_else(|| self.text("ScalableDimension")?.split(':').next())
            .or_else(in_target_id)
    }

    /// The name of the group that this object is, or belongs to.
    fn group(&self) -> Option<String> {
        let target =
            self.text("ResourceId").map(|id| format!("{id}:{}", self.text("ScalableDimension").unwrap_or_default()));
        self.text("AutoScalingGroupName").or(self.text("ScalingTargetId")).map(str::to_owned).or(target)
    }
}

/// Allows the top-level keys of the AWS CLI's output, whose objects the inventory holds.
pub(super) fn allow_cli_output(root: &Table<'_>) {
    root.allow(&CLI_LISTS.map(|(key, _)| key));
    root.allow(&INERT_OUTPUT);
}

impl<'a> Inventory<'a> {
    pub fn of(root: &Value<'a>) -> Result<Self> {
        let mut objects = Vec::new();
        for entry in root.node.get("Resources").iter().flat_map(|resources| resources.entries()) {
            let kind = RESOURCE_TYPES.iter().find(|(name, _)| entry.value.text_at(&["Type"]) == Some(name));
            let Some((&(_, kind), resource)) = kind.zip(root.at(&["Resources", &entry.key])) else { continue };
            resource.platform_table(&INERT_ATTRIBUTES, |table| {
                table.allow(&["Type", "Condition", "Properties"]);
                Ok(())
            })?;
            let path = ["Resources".into(), entry.key.clone()];
            objects.extend(resource.at(&["Properties"]).map(|value| Object {
                kind,
                id: Some(&entry.key),
                path,
                value,
            }));
        }
        for (key, kind) in CLI_LISTS {
            let object =
                |(index, value): (usize, _)| Object { kind, id: None, path: [key.into(), index.to_string()], value };
            objects.extend(root.at(&[key]).iter().flat_map(Value::items).enumerate().map(object));
        }
        if CLI_LISTS.iter().map(|list| list.0).chain(["Resources"]).any(|key| root.node.get(key).is_some()) {
            let is_policy = |key| root.node.get(key).is_some();
            if !["PolicyType", "AdjustmentType", "TargetValue", "MetricSpecifications"].into_iter().any(is_policy) {
                root.platform_table(&[], |table| {
                    table.allow(&["Resources"]);
                    allow_cli_output(table);
                    Ok(())
                })?;
                return Ok(Self(objects));
            }
        }
        // The file is one policy, in the form that `put-scaling-policy` takes.
        objects.push(Object {
            kind: Kind::Policy,
            id: None,
            path: Default::default(),
            value: Value::root(root.node, root.notes),
        });
        Ok(Self(objects))
    }

    fn all(&self, kind: Kind) -> impl Iterator<Item = &Object<'a>> {
        self.0.iter().filter(move |object| object.kind == kind)
    }

    fn group_named(&self, name: &str) -> Option<&Object<'a>> {
        // A `ScalingTargetId` that is written out is `resource|dimension|namespace`.
        let target = name.rsplit_once('|').map_or(name.into(), |(target, _)| target.replace('|', ":"));
        self.all(Kind::Group).find(|group| group.id == Some(name) || group.group().as_ref() == Some(&target))
    }

    /// The canonical name of an object's group: the logical ID if the group has one, however the object refers to it.
    fn canonical_group_name(&self, object: &Object<'_>) -> Option<String> {
        let name = object.id.filter(|_| object.kind == Kind::Group).map(str::to_owned).or_else(|| object.group())?;
        let canonical = |group: &Object<'_>| group.id.map(str::to_owned).or_else(|| group.group());
        self.group_named(&name).and_then(canonical).or(Some(name))
    }

    /// The name of the group that `wanted` means, or else of the only group that the files scale. `None` if none has a name.
    fn chosen_name(&self, wanted: Option<&str>, place: &SourceSpan) -> Result<Option<String>> {
        let scales_a_group = |object: &&Object<'_>| {
            matches!(object.kind, Kind::Policy | Kind::ScheduledAction)
                || object.value.node.get("ScheduledActions").is_some()
        };
        let mut names: Vec<_> =
            self.0.iter().filter(scales_a_group).filter_map(|object| self.canonical_group_name(object)).collect();
        if names.is_empty() || wanted.is_some() {
            names.extend(self.all(Kind::Group).filter_map(|group| self.canonical_group_name(group)));
        }
        names.sort();
        names.dedup();
        let is_wanted = |name: &&String| {
            // The logical ID of a Terraform resource is its address, which may begin with its module and ends with its name.
            wanted.is_none_or(|it| {
                *name == it
                    || name.starts_with(&format!("{it}:"))
                    || name.ends_with(&format!(".{it}"))
                    || name.starts_with(&format!("module.{it}."))
            })
        };
        Ok(match (&Vec::from_iter(names.iter().filter(is_wanted))[..], wanted) {
            ([only], _) => Some((*only).clone()),
            ([], None) => None,
            ([], Some(wanted)) => {
                let remedy = suggest(wanted, &Vec::from_iter(names.iter().map(String::as_str)));
                return Err(place.error(format!("no group here is called `{wanted}`")).remedy(remedy));
            }
            _ => {
                let cause = format!("this file scales {} groups: {}", names.len(), listed(&names));
                let remedy = format!("choose one, as in `FILE#{}`, or with the key `group`", names[0]);
                return Err(place.error(cause).remedy(remedy));
            }
        })
    }

    /// The paths of the objects that belong to other groups than the one that [`Self::choose`] takes.
    pub fn paths_of_others(&self, wanted: Option<&str>, place: &SourceSpan) -> Result<Vec<[String; 2]>> {
        let name = self.chosen_name(wanted, place)?;
        let is_other = |object: &&Object<'_>| self.canonical_group_name(object).is_some_and(|it| Some(it) != name);
        Ok(self.0.iter().filter(is_other).map(|object| object.path.clone()).collect())
    }

    /// Collects the objects of the group named `wanted`, or else of the only group that the files scale.
    pub fn choose(&'a self, wanted: Option<&str>, file: &Table<'_>) -> Result<GroupObjects<'a>> {
        let name = self.chosen_name(wanted, file.place)?;
        let in_group =
            |kind| self.all(kind).filter(|object| self.canonical_group_name(object).is_none_or(|it| Some(it) == name));
        let (group, policies) = (in_group(Kind::Group).next(), Vec::from_iter(in_group(Kind::Policy)));
        let inline_actions = group.and_then(|group| group.value.at(&["ScheduledActions"])).map(|list| list.items());
        let actions: Vec<_> = in_group(Kind::ScheduledAction)
            .flat_map(|it| it.value.items())
            .chain(inline_actions.into_iter().flatten())
            .collect();
        in_group(Kind::Unmodelled).for_each(|object| object.value.warn_unmodelled());
        if group.is_some() {
            self.warn_of_policies_without_a_group(file);
        }
        let Some(first) = policies.first().copied().or(group).map(|object| &object.value).or(actions.first()) else {
            let remedy =
                "give the output of `describe-policies`, or a template with an Auto Scaling group or a scalable target";
            return Err(file.place.error("there is nothing in this file that scales").remedy(remedy));
        };
        Ok(GroupObjects { place: first.node.place.clone(), group, policies, actions })
    }

    /// Warns of each policy in a template whose group is not in it, since it may name the simulated group in another way.
    fn warn_of_policies_without_a_group(&self, file: &Table<'_>) {
        for policy in self.all(Kind::Policy).filter(|policy| policy.id.is_some()) {
            if let Some(group) = policy.group().filter(|name| self.group_named(name).is_none()) {
                file.notes.warn(format!(
                    "{}: `{}` was not read, because it scales `{group}`, which is not in the template. If that is this \
                     group, name it with a `Ref`",
                    policy.value.node.place.source.name,
                    policy.name()
                ));
            }
        }
    }

    /// The alarms that invoke `policy`, each with whether it does so in each of its states.
    pub fn alarms_of(&self, policy: &Object<'_>) -> Vec<(&Object<'a>, [bool; 3])> {
        let listed = policy.value.at(&["Alarms"]).map(|list| list.items()).unwrap_or_default();
        let is_policy = |action: &str| match policy.id.or(policy.text("PolicyARN")) {
            Some(id) => action == id,
            None => action.ends_with(&format!("policyName/{}", policy.name())),
        };
        let states = |alarm: &Object<'_>| {
            let invokes = ACTION_LISTS.map(|key| {
                alarm.value.at(&[key]).is_some_and(|list| list.items().iter().filter_map(Value::as_text).any(is_policy))
            });
            let is_listed = listed.iter().any(|it| it.node.text_at(&["AlarmName"]) == Some(alarm.name()));
            if invokes.contains(&true) { Some(invokes) } else { is_listed.then_some([true, false, false]) }
        };
        self.all(Kind::Alarm).filter_map(|alarm| Some((alarm, states(alarm)?))).collect()
    }

    /// The properties of the launch template or launch configuration that has this logical ID or name.
    pub fn launch_settings(&self, name: &str) -> Option<&Value<'a>> {
        let is_named = |launch: &&Object<'_>| {
            [launch.id, launch.text("LaunchTemplateName"), launch.text("LaunchConfigurationName")].contains(&Some(name))
        };
        self.all(Kind::LaunchSettings).find(is_named).map(|launch| &launch.value)
    }
}
