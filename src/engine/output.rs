//! What a verb gives back, and the report that goes with each kind of object.

use std::sync::Arc;

use super::object::{Item, Object};
use crate::analysis::geostat::{distance_label, vgm_report};
use crate::analysis::{basis, dose, overview, plots};
use crate::data::Dataset;
use crate::geo::{Shape, Vgm};
use crate::model::Model;
use crate::num::summary::spaced;
use crate::report::plot::{Mark, Plot, Role};
use crate::report::{Note, Report};

pub(super) struct Output {
    pub item: Item,
    pub effect: Effect,
}

/// What a statement does to the workspace beyond storing its result.
#[derive(Clone)]
pub(super) enum Effect {
    None,
    /// The result is data that has just been opened.
    Opens,
    /// A `data.frame`, which does not displace the data being worked on if it is given a name.
    Builds,
    /// The result is the stored value of this name.
    Uses(String),
    /// The result is a member of a stored group: their two names.
    UsesMember(String, String),
    Removes(Vec<String>),
}

impl Output {
    pub fn new(object: Object, mut report: Report) -> Output {
        match &object {
            Object::Model(_) => report.basis = basis::of_models(&object.models(), None, &report.title),
            Object::Group(group) => report.basis = basis::of_models(&group.members, Some(&group.data), &report.title),
            // Only a report that shows the rows has headings to label.
            Object::Data(data) if report.table_named("rows").is_some() => {
                report.basis.columns = basis::columns(data, &[])
            }
            _ => {}
        }
        Output { item: Item { object, report: Arc::new(report) }, effect: Effect::None }
    }

    /// The result of a data verb, with the one `line` that says what it did.
    pub fn changed(line: String, data: Dataset, notes: impl IntoIterator<Item = Note>) -> Output {
        let report = overview::change(line, &data, Vec::from_iter(notes));
        Output::new(Object::Data(data.shared()), report)
    }

    pub fn effect(self, effect: Effect) -> Output {
        Output { effect, ..self }
    }
}

impl From<Report> for Output {
    fn from(report: Report) -> Output {
        Output::new(Object::Report, report)
    }
}

impl From<Dataset> for Output {
    fn from(data: Dataset) -> Output {
        let report = overview::columns(&data);
        Output::new(Object::Data(data.shared()), report)
    }
}

impl From<Arc<Model>> for Output {
    fn from(model: Arc<Model>) -> Output {
        let mut report = dose::with_effective_dose(model.summary(), &model);
        let subject = model.clone();
        if report.figure.is_none() {
            report = report.figure(move |progress| plots::first_look(&subject, progress));
        }
        Output::new(Object::Model(model), report)
    }
}

impl From<Vgm> for Output {
    fn from(model: Vgm) -> Output {
        let reach = model
            .structures
            .iter()
            .map(|structure| structure.range * if structure.shape == Shape::Spherical { 1.3 } else { 4.0 })
            .fold(0.0, f64::max);
        let x = spaced(reach / 1e4, reach, 120);
        let mut plot = Plot::new("", distance_label(model.geometry.unwrap_or_default()), "semivariance")
            .layer(Role::Fit, Mark::Line { y: model.semivariances(&x, None), x });
        plot.y.limits = Some((0.0, 1.05 * model.sill()));
        let report = vgm_report(&model).figure(move |_| Ok(plot.clone().into()));
        Output::new(Object::Vgm(Arc::new(model)), report)
    }
}
