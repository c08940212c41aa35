; Visit every cell of a grid.
(define (domain visitall)
  (:requirements :typing)
  (:types cell)
  (:predicates (adjacent ?a ?b - cell) (robot-at ?c - cell) (visited ?c - cell))
  (:action move :parameters (?from ?to - cell)
    :precondition (and (robot-at ?from) (adjacent ?from ?to))
    :effect (and (robot-at ?to) (visited ?to) (not (robot-at ?from)))))
