/* Carries strings, frames and stacks from one profile into another, each of them once. */
#pragma once

#include "profile/profile.h"

/* In `frames`: leave this frame out of stacks. */
#define FRAME_DROPPED UINT32_MAX

struct copier {
    const struct profile *from;
    struct profile *to;
    string_id *strings; /* by id in `from`; 0 until copied */
    frame_id *frames;   /* likewise; a caller may fill in replacements beforehand */
    frame_id *scratch;  /* array */
};

/* `from` must not grow meanwhile. */
void copier_init(struct copier *copier, const struct profile *from, struct profile *to);
void copier_deinit(struct copier *copier);

string_id copier_string(struct copier *copier, string_id id);
frame_id copier_frame(struct copier *copier, frame_id id);
/* `roots` are frames of the new profile, to put under the stack. */
stack_id copier_stack(struct copier *copier, stack_id id, struct stack roots);
labels_id copier_labels(struct copier *copier, labels_id id);
origin_id copier_origin(struct copier *copier, origin_id id);
/* All but the title, which may quote a command line. */
void copier_info(struct copier *copier);
void copier_add(struct copier *copier, struct sample sample);
/* A new one, for the tables `to`. */
struct incident copier_incident(struct copier *copier, const struct incident *incident);
/* Adds every incident, and the counts of those left out. */
void copier_incidents(struct copier *copier);
/* Copies the info, every sample and every incident, and gives the new profile. */
struct profile *copier_finish(struct copier *copier);

/* A new profile without the title and the process frames, which quote command lines. */
struct profile *copy_without_command_lines(const struct profile *profile);
