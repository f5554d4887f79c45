//! How much each term's variance is inflated by the others (Fox and Monette 1992, JASA 87, 178-183).

use faer::Mat;

use crate::bail;
use crate::error::Result;
use crate::model::Model;
use crate::report::{Field, Format, Report, Table};

pub struct Inflation {
    pub term: usize,
    pub df: usize,
    /// The generalized variance inflation factor.
    pub vif: f64,
    /// The generalized VIF within the terms that are adjusted for.
    pub partial: f64,
}

impl Inflation {
    /// `GVIF^(1/df)`, which is on the scale of the VIF of a single column.
    pub fn per_df(&self) -> f64 {
        self.vif.powf(1.0 / self.df as f64)
    }

    pub fn partial_per_df(&self) -> f64 {
        self.partial.powf(1.0 / self.df as f64)
    }
}

/// The variance inflation of each of `terms`, in a model of them and of the terms `adjusted_for`, without aliased
/// columns.
pub fn inflations(model: &Model, adjusted_for: &[usize], terms: &[usize]) -> Result<Vec<Inflation>> {
    let design = model.design()?;
    let whole = &model.estimates.r_factor;
    let columns = design.columns_of(adjusted_for.iter().chain(terms).copied());
    let r_factor = whole.select(&columns);
    let first = usize::from(design.formula.intercept);
    let adjusting_columns = design.columns_of(adjusted_for.iter().copied()).len();
    let adjusting_rank = r_factor.kept.partition_point(|&place| place < adjusting_columns);
    let log_gram_determinant = |vectors: Vec<&[f64]>| {
        let factor = Mat::from_fn(vectors[0].len(), vectors.len(), |i, j| vectors[j][i]).qr();
        2.0 * factor.thin_R().diagonal().column_vector().iter().map(|entry| entry.abs().ln()).sum::<f64>()
    };
    // The determinant of a term's centred cross-products, times that of its block of their inverse.
    let inflation = |&term: &usize| {
        let own: Vec<usize> =
            r_factor.kept.iter().copied().filter(|&place| design.columns[term].contains(&columns[place])).collect();
        (!own.is_empty()).then(|| {
            let inverse = log_gram_determinant(own.iter().map(|&j| r_factor.whitener.col_as_slice(j)).collect());
            let beyond = |rank: usize| {
                (log_gram_determinant(own.iter().map(|&j| &r_factor.column(j)[rank..]).collect()) + inverse).exp()
            };
            Inflation { term, df: own.len(), vif: beyond(first), partial: beyond(adjusting_rank) }
        })
    };
    Ok(terms.iter().filter_map(inflation).collect())
}

pub fn vif(model: &Model) -> Result<Report> {
    let design = model.design()?;
    model.require_r_factor("variances to inflate")?;
    if !model.estimates.limits.is_empty() {
        bail!("some estimates are infinite, so they have no variance to inflate");
    }
    let inflations = inflations(model, &[], &(0..design.columns.len()).collect::<Vec<_>>())?;
    let per_df = Field::numbers("vif_per_df", inflations.iter().map(Inflation::per_df))
        .label("VIF^(1/df)")
        .format(Format::Decimals(2));
    let fields = [
        Field::texts("term", inflations.iter().map(|row| design.formula.label(&design.formula.terms[row.term]))),
        Field::counts("df", inflations.iter().map(|row| row.df)),
        Field::numbers("vif", inflations.iter().map(|row| row.vif)).label("VIF").format(Format::Decimals(2)),
        if inflations.iter().any(|row| row.df > 1) { per_df } else { per_df.hidden() },
    ];
    Ok(Report::new("Variance inflation")
        .lead(["Past about 10, a term's effect is hard to tell from the others'.".into()])
        .table(Table::new("vif", fields))
        .notes(model.estimates.aliased_note()))
}
