mod backup;
mod deployment;
mod doctor;
mod helm;
mod manual;
