//! A check that reads one Kubernetes object, and its kind's definition, through kubectl.

use std::time::Duration;

use serde_json::{Value, json};

use super::sensor::{CheckedCell, LONGEST_REQUEST, Look, Sensor, on_one_line, recently};
use crate::config::check::{Check, Kubernetes};
use crate::config::duration;
use crate::error::{Error, ErrorKind, Result};
use crate::health::conditions::Conditions;
use crate::health::fill::Scope;
use crate::health::known_kinds::KnownKind;
use crate::health::{Verdict, kubernetes};
use crate::process;
use crate::process::Captured;
use crate::stage::JobSite;

const PREFLIGHT_LIMIT: Duration = Duration::from_secs(10);

pub struct Object<'a> {
    check: &'a Check,
    cell: &'a CheckedCell,
    /// `kubectl` with the flags that choose the cluster.
    kubectl: Vec<String>,
    resource: String,
    name: String,
    namespace: Option<String>,
    configured: Conditions,
    /// `conditions = true`.
    adds_the_usual: bool,
    current_only: bool,
}

impl<'a> Object<'a> {
    pub fn new(
        check: &'a Check,
        source: &Kubernetes,
        cell: &'a CheckedCell,
        scope: &Scope,
    ) -> Result<Self> {
        let filled = |what: &str, template| match scope.argument(template)? {
            // kubectl would take its default instead, and so look at something else.
            text if text.is_empty() => Err(Error::refused(format!("its {what} is empty"))),
            text => Ok(text),
        };
        let mut kubectl = vec!["kubectl".to_owned()];
        for (flag, value) in [("context", &source.context), ("kubeconfig", &source.kubeconfig)] {
            if let Some(value) = value {
                kubectl.push(format!("--{flag}={}", filled(flag, value)?));
            }
        }
        let configured = Conditions::of(check, scope)?;
        let name = source.name.as_ref().map(|name| filled("name", name)).transpose()?;
        Ok(Self {
            check,
            cell,
            kubectl,
            adds_the_usual: source.conditions,
            resource: filled("resource", &source.resource)?,
            name: name.unwrap_or_else(|| cell.subject.cell.clone()),
            namespace: source
                .namespace
                .as_ref()
                .map(|template| filled("namespace", template))
                .transpose()?,
            configured,
            current_only: source.observed_generation.unwrap_or(true),
        })
    }

    fn run(&self, arguments: &[&str], limit: Duration, site: &JobSite) -> Result<Captured> {
        let mut command = site.command(&self.kubectl, &self.cell.subject, &self.check.name)?;
        command.args(arguments);
        process::capture(command, limit.min(LONGEST_REQUEST), &site.cancel)
    }

    /// An object as JSON, or null if there is none of that name.
    fn get(&self, resource: &str, name: &str, limit: Duration, site: &JobSite) -> Result<Value> {
        let namespace = self.namespace.as_ref().map(|namespace| format!("--namespace={namespace}"));
        let mut arguments = vec!["get", "--output=json", "--ignore-not-found"];
        arguments.extend(namespace.as_deref().into_iter().chain(["--", resource, name]));
        match self.run(&arguments, limit, site)? {
            answer if !answer.success => Err(complaint(&answer)),
            answer if answer.stdout.trim().is_empty() => Ok(Value::Null),
            answer => serde_json::from_str(&answer.stdout)
                .map_err(|error| Error::external(format!("kubectl printed no JSON: {error}"))),
        }
    }

    /// The kind's full `name`, and the `metadata` of its CRD unless it is built in.
    fn definition(&self, limit: Duration, site: &JobSite) -> Result<Value> {
        recently(format!("{:?} {}", self.kubectl, self.resource), || {
            // This exits 1 when any API group is down, and still lists the others.
            let table = self.run(&["api-resources", "--no-headers"], limit, site)?;
            let mut names = table.stdout.lines().filter_map(|row| full_name(row, &self.resource));
            match names.next() {
                None if !table.success => Err(complaint(&table)),
                None => Err(Error::external(format!("the cluster has no `{}`", self.resource))),
                // The group of a CRD always has a dot.
                Some(name) if name.matches('.').count() < 2 => Ok(json!({ "name": name })),
                Some(name) => {
                    let definition = match self.get("customresourcedefinitions", &name, limit, site)
                    {
                        Err(_) if KnownKind::named(&name).is_some() => Value::Null,
                        definition => definition?,
                    };
                    Ok(json!({ "name": name, "metadata": definition["metadata"] }))
                }
            }
        })
    }

    /// The conditions and the timeout: the check's own, and those of the kind where it leaves them.
    /// `object` is null if it has not been read.
    fn terms(&self, object: &Value, limit: Duration, site: &JobSite) -> Result<Terms> {
        let known = KnownKind::of(object);
        let mut terms =
            Terms { conditions: self.configured.clone(), kind: None, timeout: self.check.timeout };
        if self.adds_the_usual && known.is_some() {
            terms.kind = known;
        } else if self.adds_the_usual {
            terms.conditions.extend(kubernetes::usual_conditions()?);
        } else if terms.conditions.success.is_empty() {
            let definition = match self.definition(limit, site) {
                Err(_) if known.is_some() => Value::Null,
                definition => definition?,
            };
            terms.conditions.extend(kubernetes::annotated_conditions(&definition)?);
            if terms.conditions.success.is_empty() {
                terms.kind = known.or_else(|| KnownKind::named(definition["name"].as_str()?));
            }
        }
        if terms.conditions.is_empty() && terms.kind.is_none() {
            return Err(self.without_conditions());
        }
        // Reading CRDs takes a cluster-wide right, which a check with its own conditions can lack.
        if terms.timeout.is_none()
            && let Ok(definition) = self.definition(limit, site)
        {
            terms.timeout = kubernetes::kind_timeout(&definition)?;
        }
        Ok(terms)
    }

    fn without_conditions(&self) -> Error {
        Error::usage(format!(
            "nothing says when `{}` is healthy: the check has no conditions, and no CRD's annotation {} gives any",
            self.resource,
            kubernetes::CONDITIONS
        ))
        .hint("for a kind with a Ready condition, add to `kubernetes`: conditions = true")
        .hint(r#"or add to the check: success_conditions = [{ path = "$.status.phase", value = "Running" }]"#)
    }

    fn judge(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        let object = self.get(&self.resource, &self.name, limit, site)?;
        let Terms { conditions, kind, timeout } = self.terms(&object, limit, site)?;
        let what = format!("{}/{}", self.resource, self.name);
        let mut look = Look::new(Verdict::Healthy, "");
        look.timeout = kubernetes::instance_timeout(&object)?.or(timeout);
        if object.is_null() {
            look.verdict = Verdict::Undecided(format!("{what} does not exist"));
        } else {
            let current_only =
                self.current_only && kind.is_none_or(KnownKind::has_an_observed_generation);
            let CheckedCell { subject, files, .. } = self.cell;
            let has_the_change =
                |commit: &str| site.checkout.repo().has_edits_of(commit, &subject.commit, files);
            look.verdict = match (kubernetes::judge(&conditions, &object, current_only), kind) {
                (Verdict::Healthy, Some(kind)) => kind.judge(&object, &has_the_change),
                (_, Some(kind)) if kind.is_behind(&object, &has_the_change) => {
                    kind.judge(&object, &has_the_change)
                }
                (verdict, _) => verdict,
            };
            look.output = object.get("status").map(Value::to_string).unwrap_or_default();
        }
        Ok(look)
    }
}

struct Terms {
    conditions: Conditions,
    /// Set if its rules apply, besides the conditions.
    kind: Option<KnownKind>,
    timeout: Option<duration::Duration>,
}

impl Sensor for Object<'_> {
    fn look(&self, limit: Duration, site: &JobSite) -> Result<Look> {
        self.judge(limit, site).or_else(|error| match error.kind {
            ErrorKind::Usage => Ok(Look::new(Verdict::Failed(on_one_line(&error)), "")),
            _ => Err(error),
        })
    }

    fn preflight(&self, site: &JobSite) -> Result<()> {
        match self.terms(&Value::Null, PREFLIGHT_LIMIT, site) {
            Err(error) if error.kind == ErrorKind::Usage => Err(error),
            _ => Ok(()),
        }
    }
}

fn complaint(answer: &Captured) -> Error {
    let said = answer.stderr.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    Error::external(format!("kubectl {}: {said}", answer.ending))
}

/// `plural.group`, if `resource` names the kind in this row of `kubectl api-resources`.
fn full_name(row: &str, resource: &str) -> Option<String> {
    let columns: Vec<&str> = row.split_whitespace().collect();
    let [plural, short_names @ .., api_version, _, kind] = &columns[..] else { return None };
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (name, qualifier) = resource.split_once('.').unwrap_or((resource, ""));
    let mut names = short_names.iter().flat_map(|names| names.split(',')).chain([*plural, *kind]);
    let qualifier = qualifier.strip_prefix(&format!("{version}.")).unwrap_or(qualifier);
    (names.any(|known| known.eq_ignore_ascii_case(name)) && group.starts_with(qualifier))
        .then(|| format!("{plural}.{group}"))
}
