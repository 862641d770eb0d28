mod footprint;
mod model;
