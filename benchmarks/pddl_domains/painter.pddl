; A tile is painted from the one behind it, which must still be dry.
(define (domain painter)
  (:requirements :typing :negative-preconditions)
  (:types tile)
  (:predicates (behind ?a ?b - tile) (painted ?t - tile))
  (:action paint :parameters (?from ?tile - tile)
    :precondition (and (behind ?from ?tile) (not (painted ?from)))
    :effect (painted ?tile)))
