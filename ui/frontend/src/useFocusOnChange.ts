import { useEffect, useRef } from "react";

/**
 * A ref for the element that takes the focus whenever `place` changes. The link that led there is
 * gone, so keyboards and screen readers would otherwise start again from the top.
 */
export function useFocusOnChange(place: string | null) {
  const element = useRef<HTMLElement>(null);
  const shown = useRef(place);
  useEffect(() => {
    if (shown.current !== place) element.current?.focus({ preventScroll: true });
    shown.current = place;
  }, [place]);
  return element;
}
