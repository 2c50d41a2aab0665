mod backup;
mod deployment;
mod doctor;
mod manual;
