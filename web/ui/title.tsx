import { useLayoutEffect, useRef } from 'preact/hooks';

let hasMoved = false;
addEventListener('hashchange', () => {
  hasMoved = true;
});

/** A page's heading. It takes the focus after a move, which tells a screen reader where it now is. */
export function Title({ children }: { children: string }) {
  const heading = useRef<HTMLHeadingElement>(null);
  useLayoutEffect(() => {
    document.title = `${children} · Agent registry`;
  }, [children]);
  useLayoutEffect(() => {
    if (!hasMoved) return;
    scrollTo(0, 0);
    heading.current?.focus();
  }, []);
  return (
    <h1 ref={heading} tabIndex={-1}>
      {children}
    </h1>
  );
}
