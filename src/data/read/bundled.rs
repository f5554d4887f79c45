//! The datasets built into the binary. `datasets/README.md` credits them.

pub struct Bundled {
    pub name: &'static str,
    pub about: &'static str,
    pub csv: &'static str,
}

macro_rules! bundled {
    ($($name:literal: $about:literal,)*) => {
        &[$(Bundled { name: $name, about: $about, csv: include_str!(concat!("../../../datasets/", $name, ".csv")) }),*]
    };
}

pub const BUNDLED: &[Bundled] = bundled! {
    "severity": "disease severity against temperature, humidity and rain",
    "disease_progress": "an epidemic: diseased proportion by days after inoculation",
    "prevalence": "presence of a disease against winter weather",
    "pressure": "vapour pressure of mercury against temperature",
    "cars": "stopping distance against speed",
    "mtcars": "fuel use and design of 32 cars",
    "meuse": "heavy metals in the soil of a flood plain, with coordinates",
    "wheat2": "a field trial of 56 wheat varieties in four blocks",
    "trial": "a simulated trial of 48 entries in three fields",
    "isolates": "simulated growth of 12 fungal isolates at nine doses of a fungicide",
};
